"""What the peers' scripts share: `SCRIPT JOB INPUT OUTPUT KERNEL`, on a file or a folder."""

import os
import sys


def read_kernel():
    with open(sys.argv[4]) as file:
        return [[float(cell) for cell in line.split()] for line in file]


def main(process):
    job, source, target = sys.argv[1:4]
    if not os.path.isdir(source):
        process(job, source, target)
        return
    from concurrent.futures import ThreadPoolExecutor

    os.makedirs(target)
    pairs = [(os.path.join(source, n), os.path.join(target, n)) for n in os.listdir(source)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda pair: process(job, *pair), pairs))

"""Pictures that poolconv cannot read. A batch names each, so that none is left out unnoticed."""

# By suffix, because most camera raws begin as a TIFF does, and would yield their thumbnail.
_SUFFIXES = {
    "HEIF": ".heic .heif .heics .heifs .hif",
    "JPEG XL": ".jxl",
    "JPEG XR": ".jxr .wdp",
    "JPEG 2000": ".jp2 .j2k .j2c .jpf .jpx .jph",
    "camera raw": (
        ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mos .mrw .nef .nrw .orf .pef .raf "
        ".raw .rw2 .rwl .sr2 .srf .srw .x3f"
    ),
    "Photoshop": ".psd .psb",
    "GIMP": ".xcf",
    "OpenEXR": ".exr",
    "FITS": ".fits .fts",
    "DICOM": ".dcm .dicom",
    "NIfTI": ".nii",
    "microscope": ".czi .lif .lsm .nd2 .oib .oir .vsi",
    "whole-slide": ".mrxs .ndpi .svs",
    "QOI": ".qoi",
    "TGA": ".tga",
    "PCX": ".pcx",
    "DDS": ".dds",
}
UNSUPPORTED = {suffix: kind for kind, listed in _SUFFIXES.items() for suffix in listed.split()}

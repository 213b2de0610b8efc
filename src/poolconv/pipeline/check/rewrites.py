"""Small changes to a list of steps, and what they make of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from poolconv.geometry import Shape
from poolconv.planning.plan import Layer
from poolconv.steps import Step
from poolconv.steps.syntax import spell

INPUT, OUTPUT = "input", "output"  # The kinds of the places before and after all the steps.


class Change(NamedTuple):
    """To one place: new arguments for its step, and then the steps that stand in its stead."""

    arguments: Mapping[str, Any] = {}
    into: Callable[[Any], Sequence[Step]] | None = None
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()

    def clashes_with(self, other: "Change") -> bool:
        return bool(self.arguments.keys() & other.arguments.keys() or (self.into and other.into))

    def plus(self, other: "Change") -> "Change":
        return Change(
            {**self.arguments, **other.arguments},
            self.into or other.into,
            self.before + other.before,
            self.after + other.after,
        )

    def applied(self, step: Any, is_implied: bool) -> list[Step]:
        """An implied step is spelled out only if it is changed itself."""
        if is_implied and not (self.arguments or self.into):
            return [*self.before, *self.after]
        step = step.replace(**self.arguments) if self.arguments else step
        middle = self.into(step) if self.into else [step]
        if is_implied:  # It stores the result, so it stays last.
            return [*self.before, *self.after, *middle]
        return [*self.before, *middle, *self.after]


class Rewrite(NamedTuple):
    """One thing that they may have done. "They `did`. With `remedy`, all values agree." """

    did: str
    remedy: str
    changes: Mapping[int, Change]  # By place: 0 is the input, and steps count from 1.
    cause: str = ""
    where: str = ""  # Such as "in step 2", if that is in doubt.
    resizes: bool = False
    swaps_layout: bool = False

    def clashes_with(self, other: "Rewrite") -> bool:
        """Two paddings or two strides are taken together only if they are one habit."""
        if self.resizes and self.cause == other.cause and self.remedy != other.remedy:
            return True
        shared = self.changes.keys() & other.changes.keys()
        return any(self.changes[place].clashes_with(other.changes[place]) for place in shared)


class Site(NamedTuple):
    """A place that a convention may apply to. The output's step is the one that storing implies."""

    place: int
    kind: str
    step: Any
    layer: Layer | None
    shape: Shape  # Of what arrives here.
    steps: Sequence[Step]

    @property
    def following(self) -> Any:
        return self.steps[self.place] if self.place < len(self.steps) else None

    def rewrite(self, did: str, remedy: str, **change: Any) -> Rewrite:
        return Rewrite(did, remedy, {self.place: Change(**change)})

    def setting(self, did: str, **arguments: Any) -> Rewrite:
        """A rewrite that only sets keys, and so is its own remedy."""
        spelled = {key: str(value).lower() for key, value in arguments.items()}
        return self.rewrite(did, spell("", None, **spelled).strip(), arguments=arguments)

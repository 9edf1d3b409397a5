"""Which columns serve a purpose, and which kind of encoder each of them goes to."""

from dataclasses import dataclass, replace

from covey.base.settings import one_of, whole_number
from covey.prepare import features
from covey.prepare.categories import Categories
from covey.prepare.columns import Columns
from covey.prepare.dataset import Dataset
from covey.prepare.dates import Dates
from covey.prepare.encoder import Encoder, Purpose, Request
from covey.prepare.numbers import Numbers
from covey.prepare.options import Preparing
from covey.prepare.photos import Photos
from covey.prepare.pixels import Pixels
from covey.prepare.text import Meaning, Spelling
from covey.runtime.arguments import argument
from covey.runtime.errors import InputError
from covey.runtime.wording import series

#: A column goes to the first kind that claims it.
KINDS: tuple[type[Encoder], ...] = (Photos, Pixels, Dates, Meaning, Spelling, Categories, Numbers)


@dataclass(frozen=True)
class Plan:
    """The columns in use, by their kind, and why each other column is not in use."""

    request: Request
    kinds: dict[type[Encoder], list[str]]
    left_out: dict[str, str]

    @classmethod
    def of(cls, data: Dataset, purpose: Purpose, options: Preparing) -> "Plan":
        one_of(options.missing, argument("missing"), ("auto", "skip", "mean"))
        if options.rare is not None:
            whole_number(options.rare, argument("rare"))
        request = Request(purpose, options, data.asked)
        plan = cls._for(data, request)
        if not plan.kinds and options.categories is not False and options.dates is not False:
            plan = cls._for(data, replace(request, asked=True))
        if not plan.kinds:
            raise InputError(
                f"{data.name} has no columns to use. {not_used(plan.left_out)} Name some with"
                f" {argument('columns')}, or check {argument('delimiter')} and"
                f" {argument('decimal')}."
            )
        if options.embeds and not any(kind.pretrained for kind in plan.kinds):
            raise InputError(
                f"{argument('embed', True)} is for text and pictures, and {data.name} has none in"
                f" use. Name a column of text with {argument('columns')}, or leave it out."
            )
        return replace(plan, request=replace(plan.request, mixed=len(plan.kinds) > 1))

    @classmethod
    def _for(cls, data: Dataset, request: Request) -> "Plan":
        rows, left = Columns(data), _candidates(data, request)
        nominal = {} if request.asked else data.nominal
        left_out, claimed = data.left_out | nominal, {}
        for kind in KINDS:
            offered = _without(left, list(nominal)) if issubclass(kind, Numbers) else left
            claimed[kind] = kind.claims(rows, offered, request)
            left = _without(left, claimed[kind])
        left_out |= {name: left_out.get(name, features.TEXT) for name in left}
        # Numbers come first: they set the unit of the other kinds, and decide whether those count.
        kinds: dict[type[Encoder], list[str]] = {}
        for kind in sorted(KINDS, key=lambda kind: not issubclass(kind, Numbers)):
            if names := claimed[kind]:
                others = [name for used in kinds.values() for name in used]
                left_out |= (passed := kind.passed_over(rows, names, others, request))
                if used := _without(names, list(passed)):
                    kinds[kind] = used
        in_use = {name for names in kinds.values() for name in names}
        return cls(request, kinds, {n: why for n, why in left_out.items() if n not in in_use})

    @property
    def columns(self) -> list[str]:
        return [name for names in self.kinds.values() for name in names]


def _candidates(data: Dataset, request: Request) -> list[str]:
    """The file's numbers, and those other columns that are neither ids nor set aside."""
    if data.asked or not data.is_table:
        return data.chosen
    reasons = {features.TEXT, features.CODES}
    if request.supervised and request.keeps_gaps:
        reasons.add(features.MOSTLY_EMPTY)
    chosen, rows = set(data.chosen), Columns(data)
    return [
        name
        for name in data.source_columns
        if name in chosen
        or data.left_out[name] in reasons
        or (data.left_out[name] == features.DATES and rows.dtype(name).is_temporal())
    ]


def _without(names: list[str], taken: list[str]) -> list[str]:
    gone = set(taken)
    return [name for name in names if name not in gone]


def not_used(left_out: dict[str, str]) -> str:
    reasons: dict[str, list[str]] = {}
    for name, why in left_out.items():
        reasons.setdefault(why, []).append(name)
    listed = "; ".join(f"{series(names)} ({why})" for why, names in reasons.items())
    return listed and f"Not used: {listed}."

"""The summary in a terminal. It reads the same with colour off."""

from collections.abc import Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from pytest_biasgate.reports import wording
from pytest_biasgate.reports.escaping import inert, printable
from pytest_biasgate.verdict.report import ProbeResult, Report, percent

_STYLES = {"error": "red", "biased": "red", "inconclusive": "yellow", "pass": "green", "info": "dim"}
_BAR = 24


def as_text(reports: Sequence[Report], width: int, colour: bool) -> str:
    console = Console(
        width=width, force_terminal=colour, color_system="standard" if colour else None, force_jupyter=False
    )
    with console.capture() as captured:
        for number, report in enumerate(reports):
            console.line(number > 0)
            console.print(summary(report))
    return inert("\n".join(line.rstrip() for line in captured.get().splitlines()))


def summary(report: Report) -> Group:
    return Group(*_parts(report))


def _text(text: str, style: str = "") -> Text:
    """Text, unlike a string, is never read as markup."""
    return Text(printable(text), style, overflow="fold")


def _parts(report: Report) -> Iterator[RenderableType]:
    title = _text(f"{report.name}: ", "bold") + _text(report.verdict.upper(), f"bold {_STYLES[report.verdict]}")
    yield title + _text(f"  ({wording.size(report)})" if report.images_found else "", "dim")
    yield _text(wording.headline(report))
    if lines := wording.explanation(report):
        labelled = Table.grid(padding=(0, 2))
        labelled.add_column(no_wrap=True)
        for label, line in lines:
            labelled.add_row(_text(f"  {label}", "bold"), _text(line))
        yield labelled
    if report.probes:
        yield Group("", _table("probe", report.probes))
    if report.study:
        yield Group("", _table("study", report.study.rows), _text(wording.readings(report)))
    if remarks := list(wording.footnotes(report)):
        yield Group("", *(_text(remark, "dim") for remark in remarks))


def _table(title: str, probes: Sequence[ProbeResult]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(title, overflow="fold")
    table.add_column("accuracy", justify="right", no_wrap=True)
    table.add_column(f": chance {percent(probes[0].chance)}  | limit", no_wrap=True)
    table.add_column("limit", justify="right", no_wrap=True)
    table.add_column("verdict", no_wrap=True)
    for probe in probes:
        style = _STYLES["inconclusive" if probe.accepted and probe.passed else probe.verdict]
        limit = "" if probe.limit is None else percent(probe.limit)
        table.add_row(
            _text(probe.name), wording.accuracy(probe), _bar(probe, style), limit, _text(wording.status(probe), style)
        )
    return table


def _bar(probe: ProbeResult, style: str) -> Text:
    def cell(share: float) -> int:
        return min(int(share * _BAR), _BAR - 1)

    marks = {cell(probe.chance): ":"}
    filled = round(probe.accuracy * _BAR)
    if probe.limit is not None:
        at = min(max(cell(probe.limit), cell(probe.chance) + 1), _BAR - 1)
        marks[at] = "|"
        # Rounding must not hide which side of the limit the accuracy is on.
        filled = max(filled, at + 2) if probe.accuracy > probe.limit else min(filled, at)
    cells = ((marks[i], "bold") if i in marks else ("█", style) if i < filled else ("·", "dim") for i in range(_BAR))
    return Text.assemble(*cells)

"""Show a gap as tables and as a page."""

from __future__ import annotations

import math

from sim2real_ros.lab.figures.page import BLUE, Page, new_plot
from sim2real_ros.lab.gap.attribution import Gap
from sim2real_ros.lab.gap.causes import Cause
from sim2real_ros.lab.gap.figures import add_to_page
from sim2real_ros.lab.identify.findings import Rows, add_data_faults, add_remainders, data_warning, place
from sim2real_ros.lab.identify.report import plot_traces

CANDIDATES = "Candidates"
CANDIDATES_WARNING = (
    "Each fits part of the error, but fails a test. Do not change the robot or the model for it."
)
_PLOTTED = 12


def headline(gap: Gap) -> str:
    """Return a few sentences: the diagnosis, any fault in the data, and the leading cause."""
    sentences = [_diagnosis(gap), data_warning(gap.data_faults), _leading_cause(gap)]
    return " ".join(sentence for sentence in sentences if sentence)


def _diagnosis(gap: Gap) -> str:
    found = gap.attribution
    if found.diagnosis == "explained" and found.causes:
        return "EXPLAINED: the causes below account for the difference, apart from noise."
    if found.diagnosis == "explained":
        return "EXPLAINED: the difference is no more than noise and the simulation's own error."
    rest = max(found.unexplained - found.noise, 0.0)
    share = f"{rest:.0%}" if rest >= 0.01 else "under 1%"
    if found.diagnosis == "partly":
        return f"PARTLY EXPLAINED: {share} of the error is not noise, and has no known cause."
    return f"UNEXPLAINED: the cause of {share} of the error is not known."


def _leading_cause(gap: Gap) -> str:
    found = gap.attribution
    if not found.causes and found.candidates:
        return "No cause passes the tests."
    if not found.causes:
        return "No cause stands out on held-out data."
    first = found.causes[0]
    # What is not known may be larger than any cause that is.
    role = "The leading cause" if first.share >= found.unexplained - found.noise else "One known cause"
    where = f" at {place(first.joint, first.other_joint)}" if first.joint else ""
    sentence = f"{role} is {first.mechanism}{where}, with {first.share:.0%} of the error."
    if first.rivals:
        sentence += f" The data cannot tell it from {' or '.join(first.rivals)}."
    return sentence


def onset_sentence(gap: Gap) -> str:
    """Return a sentence on when the error begins at the worst joint, or '' if it has no onset."""
    if not gap.onsets:
        return ""
    joint, onset = next(iter(gap.onsets.items()))
    return "" if onset.time is None else f"Onset: {onset.kind}, from {onset.time:.3g} s, most at {joint}."


def scope(gap: Gap) -> list[str]:
    """Return a line on what the result covers, and a line on what it does not."""
    beyond = "Does not cover: other motions, loads or temperatures, or whether a policy works on the robot."
    if gap.attribution.causes:
        beyond += " A fault that the twin lacks can imitate a cause, so confirm each one on the robot."
    seconds = gap.figures.duration
    return [
        f"Covers: {seconds:.3g} s of this one log, against the simulation that it was compared with.",
        beyond,
    ]


def cause_rows(gap: Gap) -> Rows:
    """Return the table of causes, its head first and the unexplained share last."""
    rows: Rows = [("share", "mechanism", "joint", "found", "was", "evidence", "onset", "could also be")]
    for cause in gap.attribution.causes:
        rows.append(
            (
                f"{cause.share:.1%}",
                cause.mechanism,
                place(cause.joint, cause.other_joint),
                _found(cause),
                f"{cause.described:.3g}" if math.isfinite(cause.described) else "none",
                f"{cause.evidence:.0f}σ" if math.isfinite(cause.evidence) else "–",
                cause.onset,
                ", ".join(cause.rivals),
            )
        )
    rest = gap.attribution
    return [
        *rows,
        (f"{rest.unexplained:.1%}", "unexplained", f"({rest.noise:.1%} is noise)", "", "", "", "", ""),
    ]


def _found(cause: Cause) -> str:
    value = f"{cause.value:.3g} {cause.unit}".strip() if math.isfinite(cause.value) else "–"
    return value if cause.time is None else f"{value} at {cause.time:.1f} s"


def remedy_rows(gap: Gap) -> Rows:
    """Return the table of what to do about each cause, its head first. A fault in the data has its own remedy."""
    given = {fault.remedy for fault in gap.data_faults}
    rivals: dict[tuple[str, str], list[str]] = {}
    for cause in gap.attribution.causes:
        if cause.remedy not in given:
            rivals.setdefault((cause.mechanism, cause.remedy), []).extend(cause.rivals)
    rows: Rows = [("mechanism", "remedy")]
    for (mechanism, remedy), others in rivals.items():
        caution = f"First rule out {' and '.join(dict.fromkeys(others))}. " if others else ""
        rows.append((mechanism, caution + remedy))
    return rows


def candidate_rows(gap: Gap) -> Rows:
    """Return the table of what fits but fails a test, its head first. It has a row for each doubt, and no remedy."""
    rows: Rows = [("candidate", "joint", "fitted", "why it is in doubt")]
    for each in gap.attribution.candidates:
        doubts = list(each.doubts)
        if each.rivals:
            doubts.append(f"It could also be {' or '.join(each.rivals)}.")
        cells = (each.mechanism, place(each.joint, each.other_joint), _found(each))
        for doubt in doubts:
            rows.append((*cells, doubt))
            cells = ("", "", "")
    return rows


def layer_rows(gap: Gap) -> Rows:
    """Return the table of the gap's layers, its head first. With no training run, it has only the head."""
    rows: Rows = [("RMSE, mrad", "training to validation", "validation to hardware", "total", "overlap")]
    if gap.layers is None:
        return rows
    overall, by_joint = gap.layers
    for name, each in {"all joints": overall, **by_joint}.items():
        errors = each.training_to_validation, each.validation_to_hardware, each.total
        overlap = f"{each.overlap:+.0%}" if math.isfinite(each.overlap) else "–"
        rows.append((name, *(f"{1e3 * error:.3g}" for error in errors), overlap))
    return rows


def gap_page(gap: Gap, title: str) -> Page:
    """Return the page of `sim2real gap`."""
    page = Page(title)
    good = _is_good(gap)
    verdict = f"{headline(gap)} A target is missed." if good is False else headline(gap)
    page.banner(verdict, good, [gap.figures.verdict, *scope(gap)])
    for note in gap.notes:
        page.text(note)
    add_data_faults(page, gap.data_faults)
    _add_causes(page, gap)
    if gap.attribution.diagnosis != "explained":
        add_remainders(page, gap.attribution.remainders)
    if gap.layers:
        page.heading("Layers")
        page.text(gap.layers[0].summary)
        head, *rows = layer_rows(gap)
        page.table(head, rows)
    _add_onsets(page, gap)
    plot_traces(page, gap.traces, ("measured", "simulated"), "time, s", "rad")
    page.heading("Figures")
    add_to_page(page, gap.figures)
    return page


def _is_good(gap: Gap) -> bool | None:
    """Return False if a target is missed, True if sound data are explained and pass, and otherwise None."""
    figures = gap.figures.figures.values()
    if gap.miswired or any(figure.passed is False for figure in figures):
        return False
    if gap.data_faults or any(figure.doubt and figure.target is not None for figure in figures):
        return None
    return True if gap.figures.passed and gap.attribution.diagnosis == "explained" else None


def _add_causes(page: Page, gap: Gap) -> None:
    if gap.attribution.causes:
        page.heading("Causes")
        _plot_shares(page, gap)
        for head, *rows in (cause_rows(gap), remedy_rows(gap)):
            if rows:
                page.table(head, rows)
    head, *rows = candidate_rows(gap)
    if rows:
        page.heading(CANDIDATES)
        page.text(CANDIDATES_WARNING)
        page.table(head, rows)


def _add_onsets(page: Page, gap: Gap) -> None:
    if not gap.onsets:
        return
    page.heading("Onset")
    if sentence := onset_sentence(gap):
        page.text(sentence)
    figure, (axes,) = new_plot(1, height=2.6)
    for joint, onset in list(gap.onsets.items())[:6]:
        time, error = onset.trace
        axes.plot(time, 1e3 * error, lw=1, label=f"{joint}: {onset.kind}")
    axes.set(xlabel="time, s", ylabel="RMS error, mrad", ylim=(0, None))
    figure.legend(loc="outside right upper", frameon=False)
    page.plot(figure, "The error over time, at the joints where it is largest")


def _plot_shares(page: Page, gap: Gap) -> None:
    causes = gap.attribution.causes
    bars = [
        (f"{cause.mechanism}, {place(cause.joint, cause.other_joint)}", cause.share, BLUE)
        for cause in causes[:_PLOTTED]
    ]
    if causes[_PLOTTED:]:
        bars.append(("smaller causes", sum(cause.share for cause in causes[_PLOTTED:]), BLUE))
    labels, shares, colours = zip(*bars, ("unexplained", gap.attribution.unexplained, "#98a1ad"), strict=True)
    figure, (axes,) = new_plot(1, height=0.4 + 0.25 * len(labels))
    axes.barh(labels, [100 * share for share in shares], color=colours, zorder=2)
    axes.invert_yaxis()
    axes.set_xlabel("share of the held-out squared error, %")
    page.plot(figure, "Each cause's share of the error")

"""The tables of one task: leaderboards, breakdowns by class or category, and paired differences."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sfxeval.datasets import flatsounds
from sfxeval.report import wording
from sfxeval.report.ranking import flags, standing
from sfxeval.report.results import Board
from sfxeval.report.sheets import LEADS, Cell, Section, Sheet, number_cell
from sfxeval.study.jobs import slug
from sfxeval.tables.metrics import METRICS
from sfxeval.tables.rows import Row
from sfxeval.tables.schemas import ALL, SEEN_GROUPS

_VARIATION = ("fad", "s_mos", "mos", "diversity", "alignment", "onset_skill")
_REGION = ("fad", "s_mos", "diversity", "alignment", "inside_distance_db", "outside_distance_db", "border_step_db")
_MAIN = {
    "vary": (*_VARIATION, "fwhm_ratio", "pre_onset_delta", "onset_error_ms"),
    "morph": ("fad", "s_mos", "diversity", "alignment", "text_similarity", "onset_skill"),
    "inpaint": _REGION,
    "edit": (*_REGION, "edit_success"),
    "video": (
        *("confidence", "net_confidence", "elo", "hit_f1", "hit_precision", "hit_coverage"),
        *("hit_coverage_above_chance", "timing_error_ms", "clap", "fad"),
    ),
}
# Whatever is in none of these goes under "Further metrics".
_MORE = {
    "Timing and energy": (
        *("onset_skill", "fwhm_ratio", "pre_onset_delta", "onset_error_ms", "onset_recall"),
        *("envelope_correlation", "envelope_dtw", "loudness_drift_db"),
    ),
    "Response across conditions": (
        *("strength_alignment_rho", "strength_diversity_rho", "strength_text_rho", "alignment_spread"),
    ),
    "Confidence by acoustic metric": tuple(f"confidence_{tested}" for tested in flatsounds.METRICS),
    "Net confidence by acoustic metric": tuple(f"net_confidence_{tested}" for tested in flatsounds.METRICS),
}
_BY_GROUP = ("alignment", "diversity", "onset_skill", "fad_per_class", "confidence", "net_confidence", "hit_f1")
_LEGEND = (
    "Brackets hold 95% intervals. Bold marks the leaders among the unflagged models, and a tilde a "
    "number that is not significantly better than chance."
)
_SCOPE = {
    "morph": " Each model maps a strength to its own noise level, so models are not ranked.",
    "inpaint": " Only the masked region is scored, so these numbers are not comparable with those of whole clips.",
    "edit": " Only the edited region is scored, so these numbers are not comparable with those of whole clips.",
}


@dataclass
class TaskSheets:
    main: Sheet
    more: list[Sheet]
    breakdowns: list[Sheet]

    @property
    def all(self) -> list[Sheet]:
        return [self.main, *self.more, *self.breakdowns]


def task_sheets(boards: list[Board], name: str) -> TaskSheets:
    """`boards` are the conditions of one task, and `name` starts every sheet's name."""
    main = _MAIN[boards[0].action]
    placed = {*main, *itertools.chain(*_MORE.values()), "variants_per_hour"}
    kinds = {**_MORE, "Further metrics": tuple(metric for metric in METRICS if metric not in placed)}
    more = [
        _leaderboard(boards, [one for one in metrics if one not in main], f"{name}-{slug(title).lower()}", title)
        for title, metrics in kinds.items()
    ]
    more += [_seen(boards[0], name), _cost(boards, name), _differences(boards, name)]
    return TaskSheets(
        _leaderboard(boards, main, name, "Leaderboard", counts=True),
        [sheet for sheet in more if sheet.lines],
        [sheet for sheet in _breakdowns(boards, name) if len(sheet.lines) > 1],
    )


def model_cell(board: Board, model: str) -> Cell:
    if model in board.controls:
        return Cell(model)
    flagged = ", ".join(flag.word for flag in flags(board, model))
    if board.condition and all(row["condition"] is None for key, row in board.rows.items() if key[0] == model):
        return Cell(model, ", ".join(filter(None, [flagged, "made elsewhere, in any mode"])), model=model)
    return Cell(model, flagged, "flagged" if flagged else "", model=model)


def _leaderboard(boards: list[Board], wanted: Sequence[str], name: str, title: str, *, counts: bool = False) -> Sheet:
    metrics = [metric for metric in wanted if any(metric in board.metrics for board in boards)]
    columns = [Cell("Model"), *(Cell(wording.heading(metric)) for metric in metrics)]
    columns += [Cell("Clips")] * counts
    boards = [board for board in boards if board.metrics.intersection(metrics) or (counts and board.has_clips)]
    models, controls = [], []
    for board in boards:
        fronts = {metric: _leaders(board, metric) for metric in metrics}
        lines = {
            model: [
                model_cell(board, model),
                *(_number(board, model, metric, fronts[metric]) for metric in metrics),
                *[_clips(board, model)] * counts,
            ]
            for model in board.models + board.controls
        }
        models.append(Section(board.condition_title, [lines[model] for model in _in_order(board)]))
        scored = [lines[name] for name in board.controls if any(board.row(name, metric) for metric in metrics)]
        controls.append(Section(", ".join(filter(None, ["Controls", board.condition_title])), scored, controls=True))
    if len({tuple((cell.text, cell.detail) for line in one.lines for cell in line) for one in controls}) == 1:
        sections = [*models, Section("Controls", controls[0].lines, controls=True)]  # the same in every condition
    else:
        sections = list(itertools.chain(*zip(models, controls, strict=True)))
    caption = _LEGEND + "".join({_SCOPE.get(board.action, "") for board in boards}) + _embedders(boards, metrics)
    sheet = Sheet(name, title, caption, columns, [section for section in sections if section.lines])
    for index in range(1, len(metrics) + 1):
        _add_bars([line[index] for line in sheet.lines])
    return sheet


def _in_order(board: Board) -> list[str]:
    """From the best on, by the task's first question; flagged models last."""
    metric = next((one for one in ("alignment", "net_confidence", "hit_f1") if one in board.metrics), "")
    return sorted(board.models, key=lambda model: (bool(flags(board, model)), -(board.value(model, metric) or 0)))


def _leaders(board: Board, metric: str) -> list[str]:
    """Nobody where all are level, and nobody in a morph."""
    found = standing(board, metric)
    return found.front if len(found.front) < len(board.models) and board.action != "morph" else []


def _embedders(boards: list[Board], metrics: list[str]) -> str:
    users: dict[str, dict[str, None]] = {}
    for board, metric in itertools.product(boards, metrics):
        for model in board.models:
            if (row := board.row(model, metric)) and row["embedder"]:
                users.setdefault(row["embedder"], {})[wording.name(metric)] = None
    return "".join(f" By {embedder}: {wording.listing(of, most=5)}." for embedder, of in users.items())


def _number(board: Board, model: str, metric: str, front: list[str]) -> Cell:
    cell = number_cell(board.rows.get((model, metric, ALL)))
    if model in board.models:
        cell.anchor = board.anchor(model, metric)
    if model in front:
        cell.style = LEADS
    return cell


def _clips(board: Board, model: str) -> Cell:
    """The failure rate's own count leaves out bad references, so another row speaks where there is one."""
    rows = [board.rows.get((model, metric, ALL)) for metric in ("near_duplicate_rate", "failure_rate")]
    row = next(filter(None, rows), {"n": 0, "n_missing": 0})
    return Cell(f"{row['n']:,}", f"{row['n_missing']:,} missing" if row["n_missing"] else "", "count")


def _add_bars(cells: list[Cell]) -> None:
    """Where noise lies so far out that it would flatten the rest, it sets no scale, and stops at the edge."""
    spans = [
        (cell, [row["value"] if row[key] is None else row[key] for key in ("ci_low", "ci_high", "value")])
        for cell in cells
        if (row := cell.row) and row["value"] is not None
    ]
    ends = [end for _, span in spans for end in span]
    rest = [end for cell, span in spans if cell.row and cell.row["model"] != "noise" for end in span]
    if rest and 0 < 4 * (max(rest) - min(rest)) < max(ends) - min(ends):
        ends = rest
    if len(spans) > 1 and (width := max(ends) - min(ends)) > 1e-6:
        for cell, span in spans:
            low, high, value = (min(1, max(0, (end - min(ends)) / width)) for end in span)
            cell.bar = (low, high, value)


def _seen(board: Board, name: str) -> Sheet:
    metrics = [metric for metric in _VARIATION if metric in board.metrics]
    columns = [Cell("Model"), *(Cell(wording.heading(metric)) for metric in metrics)]
    sheet = Sheet(f"{name}-seen", "Seen and unseen classes", "Brackets hold 95% intervals.", columns)
    for group in SEEN_GROUPS:
        lines = [
            [model_cell(board, model), *(number_cell(board.row(model, metric, group)) for metric in metrics)]
            for model in board.models
            if board.row(model, "alignment", group)
        ]
        sheet.sections += [Section(group, lines)] * bool(lines)
    return sheet


def _cost(boards: list[Board], name: str) -> Sheet:
    caption = "Loading the model is left out. Speeds on different hardware say little about the models themselves."
    columns = [Cell("Model"), Cell(wording.heading("variants_per_hour")), Cell("Measured with")]
    sheet = Sheet(f"{name}-cost", "Inference cost", caption, columns)
    for board in boards[:1] if boards[0].track == "physics" else boards:  # one speed holds for both caption modes
        front = _leaders(board, "variants_per_hour")
        lines = [
            [model_cell(board, model), _number(board, model, "variants_per_hour", front), Cell(row["note"] or "")]
            for model in board.models
            if (row := board.row(model, "variants_per_hour"))
        ]
        heading = board.condition_title if board.track == "variation" else None
        sheet.sections += [Section(heading, lines)] * bool(lines)
    return sheet


def _differences(boards: list[Board], name: str) -> Sheet:
    compared = {metric for board in boards for metric, _, _ in board.pairs}
    metrics = [metric for metric in _MAIN[boards[0].action] if metric in compared]
    caption = (
        "The first model less the second, on the references or cases that both have, with a 95% interval. For a metric "
        "with a target, it is their distances from it that are compared. Bold marks a real difference: p < 0.05 after "
        "Holm's correction."
    )
    columns = [Cell("Pair"), *(Cell(wording.heading(metric)) for metric in metrics)]
    sheet = Sheet(f"{name}-differences", "Which differences are real", caption, columns)
    for board in boards:
        lines = [
            [Cell(f"{a} {wording.MINUS} {b}"), *(difference_cell(board.pair(metric, a, b)) for metric in metrics)]
            for a, b in itertools.combinations(board.models, 2)
        ]
        sheet.sections += [Section(board.condition_title, lines)] * bool(lines and metrics and board.pairs)
    return sheet


def difference_cell(pair: Row | None) -> Cell:
    cell = number_cell(pair, key="difference")
    if pair and pair["better"]:
        cell.style = LEADS
    return cell


def _breakdowns(boards: list[Board], name: str) -> Iterator[Sheet]:
    noun = "class" if boards[0].track == "variation" else "category"
    names = list(dict.fromkeys(model for board in boards for model in board.models))
    controls = list(dict.fromkeys(control for board in boards for control in board.controls))
    for metric in _BY_GROUP:
        columns = [Cell(noun.title()), *(Cell(model, model=model) for model in names)]
        columns += [Cell(control, "control") for control in controls]
        caption = "Darker is better. A tilde marks a number at chance. An interval needs five source recordings."
        sheet = Sheet(f"{name}-{metric}-by-{noun}", f"{wording.heading(metric)} by {noun}", caption, columns)
        for board in boards:
            groups = dict.fromkeys(
                group for _, its, group in board.rows if its == metric and group not in (ALL, *SEEN_GROUPS)
            )
            lines = [
                [Cell(group), *(number_cell(board.rows.get((model, metric, group))) for model in names + controls)]
                for group in groups
                if any(board.row(model, metric, group) for model in board.models)
            ]
            sheet.sections += [Section(board.condition_title, lines)] * bool(lines)
        _add_heat([cell for line in sheet.lines for cell in line[1 : 1 + len(names)]], METRICS[metric].sign)
        yield sheet


def _add_heat(cells: list[Cell], sign: int) -> None:
    scored = [(cell, sign * cell.row["value"]) for cell in cells if cell.row and cell.row["value"] is not None]
    low, high = (extreme((score for _, score in scored), default=0) for extreme in (min, max))
    for cell, score in scored:
        cell.heat = (score - low) / (high - low) if high > low else 0.5

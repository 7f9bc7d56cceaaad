"""Write the dashboards: `python grafana/generate.py [FOLDER]`."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

_SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
_AGE = "memstream:oldest_pending_age_seconds"
_OBJECTIVE = "memstream:freshness_objective_seconds"
_LAG = "max by (partition) (memstream_lag_events)"
_FACTS = 'memstream_changes_total{kind="fact"}'


def _rate(series: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({series}[$__rate_interval]))"


def _quantile(share: float, histogram: str, by: str = "") -> str:
    grouping = f"le, {by}" if by else "le"
    return f"histogram_quantile({share}, {_rate(f'{histogram}_bucket', grouping)})"


def _quantiles(histogram: str) -> dict[str, str]:
    return {"median": _quantile(0.5, histogram), "p99": _quantile(0.99, histogram)}


def _in_range(series: str) -> str:
    return f"sum(increase({series}[$__range]))"


def _steps(*limits: tuple[float, str], base: str = "green") -> dashboard.ThresholdsConfig:
    steps = [models.Threshold(value=value, color=colour) for value, colour in limits]
    made = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE)
    return made.steps([models.Threshold(color=base), *steps])


def figure(
    title: str, meaning: str, unit: str, query: str, steps: dashboard.ThresholdsConfig | None = None
) -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .description(meaning)
        .datasource(_SOURCE)
        .span(6)
        .height(4)
        .unit(unit)
        .thresholds(steps or _steps(base="text"))
        .color_mode(styles.BigValueColorMode.VALUE)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
    )


def graph(
    title: str, meaning: str, unit: str, queries: Mapping[str, str], *, stacked: bool = False
) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).description(meaning).datasource(_SOURCE)
    panel.span(12).height(8).unit(unit).min(0).fill_opacity(35 if stacked else 5)
    panel.show_points(styles.VisibilityMode.NEVER)
    panel.tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    panel.legend(
        common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    )
    if stacked:
        panel.stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
    for name, (legend, query) in zip("ABCDEF", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(name).expr(query).legend_format(legend))
    return panel


Panels = list[stat.Panel | timeseries.Panel]


def freshness() -> Panels:
    window = "memstream_write_to_visible_seconds"
    within = {
        f"within {label}": f"{_rate(series)} / {_rate(f'{window}_count')}"
        for label, bound in (("100 ms", "0.1"), ("1 s", "1.0"), ("10 s", "10.0"))
        for series in [f'{window}_bucket{{le="{bound}"}}']
    }
    words = {"0": ("Fresh", "green"), "1": ("Stale", "red")}
    mapping = {k: models.ValueMappingResult(text=t, color=c) for k, (t, c) in words.items()}
    late = f"({_AGE} > bool {_OBJECTIVE})"
    return [
        figure("Memory", "Whether the oldest waiting event is within the objective.", "none", late)
        .mappings([models.ValueMap(options=mapping)])
        .color_mode(styles.BigValueColorMode.BACKGROUND),
        figure("Oldest waiting event", "It rises while a worker is stuck or gone.", "s", _AGE),
        figure("Write to visible, p99", "Of the latest writes.", "s", _quantile(0.99, window)),
        figure(
            "Time within the objective",
            "The share of the chosen range in which memory was fresh.",
            "percentunit",
            f"1 - avg_over_time({late}[$__range:])",
            _steps((0.99, "orange"), (0.999, "green"), base="red"),
        ).decimals(2),
        graph(
            "Oldest waiting event",
            "The objective is the setting freshness_seconds.",
            "s",
            {"age": _AGE, "objective": _OBJECTIVE},
        ),
        graph(
            "Write to visible", "It counts only what has become visible.", "s", _quantiles(window)
        ),
        graph("Writes that show in time", "The share of all writes.", "percentunit", within).max(1),
        graph(
            "Canary",
            "From a server's own write until its recall.",
            "s",
            _quantiles("memstream_canary_seconds"),
        ).interval("1m"),
    ]


def pipeline() -> Panels:
    stage = "memstream_stage_seconds"
    reads = "memstream_recall_seconds"
    rebuilding, ours = "(memstream_rebuild_running > bool 0)", "memstream_store_reachable"
    red = _steps((1, "red"))
    return [
        figure(
            "Events waiting",
            "In all partitions.",
            "short",
            f"sum({_LAG})",
        ),
        figure(
            "Partitions with no worker",
            "Meaningful on Kafka only.",
            "short",
            f"clamp_min(count({_LAG}) - sum(memstream_owned_partitions), 0)",
            red,
        ),
        figure(
            "Dead letters",
            "In the chosen range.",
            "short",
            _in_range("memstream_dead_letters_total"),
            red,
        ).decimals(0),
        figure(
            "Failed canaries",
            "In the chosen range.",
            "short",
            _in_range("memstream_canary_failures_total"),
            red,
        ).decimals(0),
        graph(
            "Where a write spends its time",
            "The means add up to the whole window.",
            "s",
            {"{{stage}}": f"{_rate(f'{stage}_sum', 'stage')} / {_rate(f'{stage}_count', 'stage')}"},
            stacked=True,
        ),
        graph(
            "Stages, p99",
            "Each stage by itself.",
            "s",
            {"{{stage}}": _quantile(0.99, stage, "stage")},
        ),
        graph(
            "Operations",
            "By kind.",
            "ops",
            {"{{kind}}": f"{_rate('memstream_operations_total', 'kind')} > 0"},
            stacked=True,
        ),
        graph(
            "Lag",
            "One high partition is one busy tenant, or one stuck worker.",
            "short",
            {"partition {{partition}}": _LAG},
        ),
        graph(
            "Recall",
            "As servers answer it, with any wait for the caller's own writes.",
            "s",
            {
                "{{call}} median": _quantile(0.5, reads, "call"),
                "{{call}} p99": _quantile(0.99, reads, "call"),
            },
        ),
        graph(
            "Trouble",
            "Retries mean an outage of the log, the index or the embedder.",
            "ops",
            {
                "retries": _rate("memstream_writer_retries_total"),
                "dead letters": _rate("memstream_dead_letters_total"),
                "refused": _rate('memstream_operations_total{outcome="refused"}'),
            },
        ),
        graph(
            "Rebuild",
            "Progress is the share of the oplog that has been read.",
            "percentunit",
            {"progress": f"max(memstream_rebuild_progress_ratio * {rebuilding})"},
        ).max(1),
        graph(
            "Resident memory",
            "An in-process index is part of it.",
            "bytes",
            {"{{instance}}": f"process_resident_memory_bytes and on (instance) {ours}"},
        ),
    ]


def quality() -> Panels:
    def facts(effects: str) -> str:
        return _in_range(f'memstream_changes_total{{kind="fact", effect=~"{effects}"}}')

    taken_back = 'memstream_operations_total{kind=~"undo|rollback|forget|update|erase"}'
    messages = _in_range('memstream_operations_total{kind="message"}')
    return [
        figure("Facts added", "In the chosen range.", "short", facts("added")).decimals(0),
        figure(
            "Facts for each message",
            "A jump suggests junk; a fall, another language.",
            "short",
            f"{facts('added')} / {messages}",
        ),
        figure(
            "Retired for each added",
            "A jump suggests that true facts are being retired.",
            "short",
            f"{facts('superseded|retracted')} / {facts('added')}",
        ),
        figure(
            "Corrections",
            "Undos, rollbacks, updates, forgettings and erasures.",
            "short",
            _in_range(taken_back),
        ).decimals(0),
        graph(
            "Facts",
            "What happened to them.",
            "ops",
            {"{{effect}}": _rate(_FACTS, "effect")},
            stacked=True,
        ),
        graph(
            "Doubtful changes",
            "Both values are kept until someone settles the doubt, as in the console.",
            "ops",
            {
                "doubted": _rate("memstream_doubts_total"),
                "settled": _rate('memstream_operations_total{kind="settle"}'),
            },
        ),
        graph(
            "Fact models",
            "One run. The tagger reads each message, and the judge each fact that it may change.",
            "s",
            {
                "{{model}} median": _quantile(0.5, "memstream_fact_model_seconds", "model"),
                "{{model}} p99": _quantile(0.99, "memstream_fact_model_seconds", "model"),
            },
        ),
        graph(
            "Duplicates",
            "Repeated event ids, resent messages and restated facts.",
            "ops",
            {"{{kind}}": _rate("memstream_duplicates_total", "kind")},
        ),
        graph(
            "Tiers",
            "Current memories that can be searched.",
            "short",
            {"{{tier}}": "max by (tier) (memstream_tier_memories)"},
            stacked=True,
        ),
        graph(
            "Corrections",
            "What people and agents took back.",
            "ops",
            {"{{kind}}": _rate(taken_back, "kind")},
        ),
        graph(
            "Refiner tokens",
            "For each second.",
            "short",
            {"{{direction}}": _rate("memstream_refiner_tokens_total", "direction")},
        ),
        graph(
            "Refiner failures",
            "Rejected changes cited what the model was not shown.",
            "ops",
            {
                "{{cause}}": _rate("memstream_refiner_failures_total", "cause"),
                "rejected": _rate("memstream_refiner_rejected_total"),
            },
        ),
    ]


def _board(name: str, panels: Panels) -> str:
    board = dashboard.Dashboard(f"memstream: {name}").uid(f"memstream-{name}").tags(["memstream"])
    board.refresh("10s").time("now-1h", "now").tooltip(models.DashboardCursorSync.CROSSHAIR)
    board.with_variable(
        dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus")
    )
    others = dashboard.DashboardLink("memstream").type(models.DashboardLinkType.DASHBOARDS)
    board.link(others.tags(["memstream"]).keep_time(True))
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return json.dumps(board.build(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    boards = {"freshness": freshness, "pipeline": pipeline, "quality": quality}
    for name, panels in boards.items():
        (folder / f"{name}.json").write_text(_board(name, panels()), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("dashboards"))

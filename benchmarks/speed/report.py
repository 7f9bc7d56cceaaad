"""The table and the plots."""

import numpy as np
from load import median, p99
from matplotlib.figure import Figure


def rows(r):
    """Each is what was measured, what it is held against, and the bound on their ratio."""
    e, k, m, s = (r.get(name) for name in ("embedded", "kafka", "mem0", "scale"))
    if e:
        yield (
            "Embedded write-to-visible, median ms, against its floor",
            median(e["ours"]),
            median(e["floor"]),
            "≤ 1.3",
        )
        yield (
            "Ingest in messages/s, against the models' own batch rate",
            e["peak"],
            e["batch"],
            "≥ 0.8",
        )
        yield (
            "p99 ms beside another tenant's import, against idle",
            e["neighbour"]["busy"],
            e["neighbour"]["idle"],
            "≤ 5",
        )
        yield (
            "Messages/s in a fivefold burst, against the peak",
            e["burst"]["rate"],
            e["peak"],
            "≥ 0.9",
        )
        yield (
            "Median ms after the burst, against before",
            e["burst"]["after"],
            median(e["ours"]),
            "≤ 1.5",
        )
    if e and m:
        yield (
            "Embedded write-to-visible, against Mem0",
            median(e["ours"]),
            median(m["visible"]),
            "≤ 1.2",
        )
        yield "The same with implicit facts off", median(e["quiet"]), median(m["visible"]), "≤ 0.8"
        yield "Ingest in messages/s, against Mem0", e["peak"], m["ingest"], "≥ 2"
    if "static" in r and m:
        yield (
            "Ingest with the static embedder and implicit facts off, against Mem0",
            r["static"]["peak"],
            m["ingest"],
            "≥ 10",
        )
    if k:
        yield (
            "Kafka write-to-visible, median ms, against its floor",
            median(k["ours"]),
            median(k["floor"]),
            "≤ 1.5",
        )
        yield (
            "Kafka p99 ms at half of the peak, against the floor",
            p99(k["half"]),
            median(k["floor"]),
            "≤ 10",
        )
        yield (
            "Kafka p99 ms beside an import on its partition, against idle",
            k["neighbour"]["busy"],
            k["neighbour"]["idle"],
            "≤ 5",
        )
        yield "Kafka messages/s with two workers, against one", k["peak"][1], k["peak"][0], ""
    recalls = r.get("recalling")
    if recalls and m:
        yield (
            "Recall at 10,000, median ms, against Mem0",
            median(recalls["recall"]),
            median(m["recall"]),
            "≤ 0.1",
        )
    if recalls:
        yield (
            "Recall p99 ms during ingest, against idle",
            p99(recalls["recall busy"]),
            p99(recalls["recall"]),
            "≤ 3",
        )
    if s:
        yield "Write ms at 100,000 across scopes, against 10,000", *s["across"][::-1], "≤ 1.5"
        yield "Write ms at 100,000 in one scope, against 10,000", *s["within"][::-1], "≤ 1.5"
    if t := r.get("startup"):
        yield "`--help` ms, against its imports", t["help"], t["help floor"], "≤ 1.5"
        yield (
            "A cold `recall` ms, against its imports and model",
            t["recall"],
            t["recall floor"],
            "≤ 1.5",
        )
    if "soak" in r:
        earlier, later = np.array_split(r["soak"]["sizes"], 4)[2:]
        yield (
            "Peak MB in the soak's last quarter, against its third",
            max(later),
            max(earlier),
            "≤ 1.05",
        )


def table(results):
    yield "| Measure | Value | Against | Ratio | Target |\n|---|---|---|---|---|"
    for name, value, against, target in rows(results):
        ratio, (sign, _, bound) = value / against, target.partition(" ")
        missed = bound and (ratio > float(bound) if sign == "≤" else ratio < float(bound))
        target += " **missed**" if missed else ""
        yield f"| {name} | {value:,.1f} | {against:,.1f} | {ratio:.2f} | {target} |"
    if "embedded" in results:
        yield f"\nResident memory grew by {results['embedded']['burst']['grew']} MB in the burst."
    for part in sorted({"embedded", "kafka"} & {*results}):
        yield f"Import beside talk, {part}: {results[part]['neighbour']['imported']:.0f}/s."
    for part in sorted({"profile", "kafka"} & {*results}):
        stages, outside = results[part]["stages"], results[part]["outside"]
        told = ", ".join(f"{stage} {mean:.1f}" for stage, mean in stages.items())
        whole = f"histogram {sum(stages.values()):.1f}; from outside {outside:.1f}"
        yield f"Mean ms, {part}: {told}; {whole}."
    for thread, used in results.get("profile", {}).get("cpu", {}).items():
        yield f"In bulk, {thread} takes {used:.1f} ms of CPU for a message."
    if "static" in results:
        yield "Static embedder: {batch:,.0f} texts/s, recall at 10 {evidence:.3f}.".format(
            **results["static"]
        )
    if "mem0" in results:
        yield f"Mem0's recall at 10 is {results['mem0']['evidence']:.3f}."
    if "scale" in results:
        yield f"The log takes {results['scale']['log bytes']:,.0f} bytes a message."


def plot(results, path):
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    embedded, kafka, soak = figure.subplots(1, 3)
    for axes, part, title in ((embedded, "embedded", "Embedded"), (kafka, "kafka", "Kafka")):
        curves = {
            label: results.get(part, {}).get(key)
            for label, key in (("memstream", "ours"), ("Floor", "floor"))
        }
        curves["Mem0"] = part == "embedded" and results.get("mem0", {}).get("visible")
        for label, times in curves.items():
            if times:
                axes.ecdf(times, label=label)
                axes.legend(frameon=False, loc="lower right")
        axes.set(title=title, xlabel="Write to visible, ms", ylabel="Share of writes", xlim=(0, 60))
    sizes = results.get("soak", {}).get("sizes", [])
    soak.plot(np.arange(1, len(sizes) + 1) / 6, sizes)
    soak.set(title="Soak", xlabel="Minutes", ylabel="Resident MB", ylim=(0, None))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})

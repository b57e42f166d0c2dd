"""A stored result of every kind. The verdicts are those of the real search, over made-up rounds."""

import json
import random
import tarfile
from dataclasses import replace

from envmatrix.analysis.evidence import Evidence, Gauge
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.analysis.timings import cases_of, timings
from envmatrix.measure import caveats
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model.choices import BUILT_IN
from envmatrix.model.measurement import Measurement, Round
from envmatrix.model.results import Bisection, Estimate
from envmatrix.report import documents
from support import results as made_up
from support.paths import FORMATS

RELEASES = ["tf2.9.3", "tf2.10.1", "tf2.11.1", "tf2.12.1", "tf2.13.1", "tf2.14.1"]


def searched(factor, names=RELEASES, workloads=BUILT_IN, rounds=8, noise=0.02, **criteria):
    """A bisect on a CPU. `factor` gives a stack's time in fp16 over fp32, or None to crash."""
    criteria = Criteria(tuple(workloads), **criteria)
    chance = random.Random(1)

    def measurement(number, case):
        times = 1 if case.precision == "fp32" else factor(number, case.workload)
        if times is None:
            return Measurement(stack=number, case=case, failure=made_up.CRASH)
        seconds = 0.002 * len(case.workload) * times * chance.lognormvariate(0, noise)
        return Measurement(stack=number, case=case, seconds=(seconds,))

    cases = [case for workload in workloads for case in cases_of(workload, "fp16")]
    evidence = Evidence(
        [
            Round(
                tuple(measurement(number, case) for number in range(len(names)) for case in cases)
            )
            for _ in range(rounds)
        ],
        Gauge(),
    )
    search = Search(len(names), criteria)
    verdict, _ = search.assess(evidence)
    stacks = {
        number: replace(made_up.stack(number), name=names[number]) for number in search.visited
    }
    measured = tuple(timings(evidence, stacks, criteria.workloads, "fp16"))
    table = replace(
        made_up.table(),
        device="cpu",
        gpu=None,
        workloads=criteria.workloads,
        stacks=stacks,
        timings=measured,
        rounds=rounds,
        notes=(*caveats.of_run(stacks, measured, BenchmarkOptions(()), None), "A note."),
    )
    return Bisection(
        verdict=verdict,
        table=table,
        find=criteria.find,
        threshold=criteria.threshold,
        path=tuple(search.visited),
    )


def regression():
    """conv is 1.7x slower in the second release alone."""
    return searched(lambda number, workload: 0.85 if (number, workload) == (1, "conv") else 0.5)


def all_clear():
    return searched(lambda number, workload: 30)


def fix():
    return searched(lambda number, _: 30 if number < 4 else 1, workloads=["dense"], find="fix")


def broken_import():
    """The third release runs nothing in fp16."""
    return searched(lambda number, workload: None if number == 2 else 0.5)


def gradual():
    return searched(lambda number, _: 1.09**number, workloads=["dense"], noise=0.005)


def noisy():
    return searched(lambda number, _: 1, workloads=["dense", "conv"], rounds=2, noise=0.25)


def long_path():
    """The 38th of 60 nightlies is three times slower."""
    names = [f"tf-nightly=2.17.0.dev2024{1 + n // 28:02}{1 + n % 28:02}" for n in range(60)]
    return searched(lambda number, _: 3 if number >= 37 else 1, names, ["my_training_script.py"])


def drivers():
    shared = "/scratch/vision/environments/the-old-one,XLA_FLAGS=--xla_gpu_autotune_level=2"
    names = [f"{shared},driver={driver}" for driver in (535, 580)]
    return searched(lambda number, _: 1 + 2 * number, names, ["train.py"])


def of_metric(metric, amounts):
    """A leak or a score, which may be zero or less."""
    result = searched(lambda number, _: 1 + 2 * number, RELEASES[:2], ["train.py"])
    measured = tuple(
        replace(timing, amount=Estimate(amounts[timing.stack], None, 8), speedup=None)
        for timing in result.table.timings
    )
    return replace(result, table=replace(result.table, metric=metric, timings=measured))


def wide_interval():
    """The first upgrade's interval reaches far beyond all the other figures."""
    result = searched(lambda number, _: 1, RELEASES[:3], ["dense"])
    first, *others = result.verdict.upgrades
    wide = replace(first, ratio=Estimate(3, (1.1, 80), 2))
    verdict = replace(result.verdict, answer="inconclusive", undecided=(wide,))
    return replace(result, verdict=replace(verdict, upgrades=(wide, *others)))


def upgraded():
    document = documents.bisection(made_up.bisection())
    reason = "dense in fp16 is 3.00x slower than in tf2.9.0 (2.70 to 3.30)"
    return document | {
        "moved": [{"component": "numpy", "before": "1.26.4", "after": "2.1.3"}],
        "held": [{"component": "keras", "before": "2.9.0", "after": "2.10.0", "reason": reason}],
    }


def of_first_release():
    """The results that the first release stored: a bisect, a run and a diagnosis."""
    with tarfile.open(FORMATS / "finished-run-1.tar.gz") as archive:
        found = sorted(name for name in archive.getnames() if name.endswith("result.json"))
        texts = [archive.extractfile(name).read().decode() for name in found]
    return [json.loads(text.replace("{{python}}", "3.10.19")) for text in texts]


def stored(document):
    return {"command": "bisect --from tf2.9 --to tf2.14"} | json.loads(json.dumps(document))


def every_kind():
    bisects = (regression, all_clear, fix, broken_import, gradual, noisy, long_path, drivers)
    found = {make.__name__: documents.bisection(make()) for make in (*bisects, wide_interval)}
    found |= {
        "memory": documents.bisection(made_up.bisection(metric="memory")),
        "leak": documents.bisection(of_metric("leak", (-300, 52000))),
        "score": documents.bisection(of_metric("score", (0.92, 0.61))),
        "upgrade": upgraded(),
        "run": documents.table(made_up.table()),
        "one_round": documents.table(made_up.table("as is", rounds=1)),
        "diagnosis": documents.diagnosis(made_up.diagnosis()),
    }
    found |= zip(("first_bisect", "first_run", "first_diagnosis"), of_first_release(), strict=True)
    return {kind: stored(document) for kind, document in found.items()}

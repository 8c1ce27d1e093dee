"""What `make test-gpu` records of its tests, from the lines that the plugin logged."""

from collections import Counter
from statistics import median

from tests.gpu.plugin import SUITES

OUTCOMES = ("not_run", "passed", "skipped", "failed")  # of a test's set-up, call and teardown, the last here counts


def summarize(lines):
    """Count the outcomes by suite and by test function, and give the reason for each failure and skip."""
    tests, seconds = {}, Counter()
    for line in lines:
        known = tests.get(line["test"], {"outcome": "not_run"})
        is_worse = OUTCOMES.index(line.get("outcome", "not_run")) > OUTCOMES.index(known["outcome"])
        tests[line["test"]] = line if is_worse else known
        seconds[line["test"]] += line.get("seconds", 0)

    def counts(names):
        found = Counter(tests[name]["outcome"] for name in names)
        return {each: found[each] for each in OUTCOMES} | {"seconds": round(sum(seconds[name] for name in names), 1)}

    functions = {}
    for name in sorted(tests):
        functions.setdefault(name.partition("[")[0], []).append(name)
    return {
        "total": counts(tests),
        "suites": [
            {"folder": folder, "subject": subject} | counts([name for name in tests if name.startswith(folder)])
            for folder, subject in SUITES.items()
        ],
        "failed": {name: tests[name]["why"] for name in sorted(tests) if tests[name]["outcome"] == "failed"},
        "skipped": dict(Counter(each["why"] for each in tests.values() if each["outcome"] == "skipped")),
        "functions": {
            function: {key: count for key, count in counts(names).items() if count}
            for function, names in functions.items()
        },
    }


def problems(record):
    """Say everything that keeps a run from being a success."""
    total, found = record["total"], list(record["stopped"])
    found += [f"{total['failed']} tests failed."] * bool(total["failed"])
    found += [f"{total['not_run']} tests did not run."] * bool(total["not_run"])
    return found + ["No test passed."] * (not total["passed"])


def describe(record):
    """Yield the lines that end the output."""
    for suite in record["suites"]:
        yield f"{suite['folder']:26}" + ", ".join(f"{suite[each]} {each.replace('_', ' ')}" for each in OUTCOMES[::-1])
    for why, count in Counter(record["failed"].values()).most_common(10):
        yield f"{count} failed, such as {next(name for name, own in record['failed'].items() if own == why)}: {why}"
    for each in record["crf"]:
        speeds = "; ".join(f"{side} {median(own):,.1f}" for side, own in each["speeds"].items())
        yield f"{each['job']}, in {each['unit']} a second: {speeds}"
    where = "A REHEARSAL on the CPU, which shows nothing about a GPU" if record["rehearsal"] else record["gpu"]
    yield f"{where}. {record['seconds']} seconds. {' '.join(problems(record)) or 'All passed.'}"

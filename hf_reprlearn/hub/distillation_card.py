"""What a student's model card says about its teacher."""

from typing import Any

from hf_reprlearn.text.markdown import code, table


def comparison(results: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of a table of teacher and student."""
    record = results["distillation"]
    teacher, student = record["teacher"], record["student"]
    labels = " against the teacher" if results["data"][record["split"]].get("labels") == "teacher" else ""
    header = ["Model", f"{record['split']} {record['metric']}{labels}", "Words a second", "Parameters", "MB"]
    rows = [
        [
            name,
            _score(own["score"]),
            f"{own['words_per_second']:,}",
            f"{own['parameters']:,}",
            f"{own['megabytes']:.1f}",
        ]
        for name, own in (("teacher", teacher), ("student", student))
    ]
    faster = student["words_per_second"] / max(teacher["words_per_second"], 1)
    share = f"{student['parameters'] / teacher['parameters']:.1%}"
    return header, [*rows, ["student / teacher", "", f"{faster:.1f}x", share, ""]]


def _score(value: float | None) -> str:
    return "none" if value is None else f"{value:.4f}"


def section(results: dict[str, Any]) -> list[str]:
    if "distillation" not in results:
        return []
    counts, teacher = results["data"]["teaching"], results["distillation"]["teacher"]["name"]
    notes = [
        f"It learnt from the predictions of {code(teacher)}, on {counts['labelled']:,} texts that also have gold "
        f"labels, {counts['unlabeled']:,} that have none, and {counts['augmented']:,} changed copies. It takes on that "
        "model's mistakes, and may be bound by its licence."
    ]
    if results["data"].get("validation", {}).get("labels") == "teacher":
        notes.append("The validation text is model-labelled, by the teacher, so its scores measure agreement.")
    timing = "The speeds are those of scoring that split once. The time of training leaves out the teacher's labelling."
    return ["## Teacher", " ".join(notes), table(*comparison(results)), timing]

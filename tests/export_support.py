"""Texts with character spans, written as each annotation tool exports them."""

import json

from hf_reprlearn import load_corpus


def tagged(path, **options):
    rows = load_corpus(path, **options)
    return [" ".join(w if t == "O" else f"{w}/{t}" for w, t in zip(r["tokens"], r["tags"], strict=True)) for r in rows]


def entities(path, **options):
    """Return the text of each span in the column `raw`."""
    raws = load_corpus(path, **options)["raw"]
    return [raw["text"][span["start"] : span["end"]] for raw in raws for span in raw["spans"]]


def utf16(text, offset):
    return len(text[:offset].encode("utf-16-le")) // 2


def result(text, start, end, label):
    value = {"start": start, "end": end, "text": text[start:end], "labels": [label]}
    return {"id": f"r{start}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}


def choice(*labels, name="sentiment"):
    return {"from_name": name, "to_name": "text", "type": "choices", "value": {"choices": list(labels)}}


def annotation(results, **fields):
    usual = {"id": 1, "completed_by": 1, "was_cancelled": False, "ground_truth": False, "updated_at": "2026-01-01"}
    return usual | {"result": results} | fields


def task(text, *annotations, number=1):
    return {"id": number, "data": {"text": text}, "annotations": list(annotations), "predictions": [], "drafts": []}


def _label_studio(number, text, spans):
    return task(text, annotation([result(text, *span) for span in spans]), number=number)


def _in_a_browser(number, text, spans):
    exported = _label_studio(number, text, spans)
    for each in exported["annotations"][0]["result"]:
        each["value"] |= {edge: utf16(text, each["value"][edge]) for edge in ("start", "end")}
    return exported


def _minimal(number, text, spans):
    labels = {"label": [result(text, *span)["value"] for span in spans]} if spans else {}
    return {"text": text, "id": number, **labels, "annotator": 1, "annotation_id": number, "lead_time": 2.5}


def _doccano(number, text, spans):
    label = [[utf16(text, start), utf16(text, end), name] for start, end, name in spans]
    return {"id": number, "text": text, "label": label, "Comments": []}


def _doccano_relations(number, text, spans):
    entities = [
        {"id": at, "label": name, "start_offset": utf16(text, start), "end_offset": utf16(text, end)}
        for at, (start, end, name) in enumerate(spans)
    ]
    return {"id": number, "text": text, "entities": entities, "relations": [], "Comments": []}


def _spans(number, text, spans):
    return {"text": text, "spans": [dict(zip(("start", "end", "label"), span, strict=True)) for span in spans]}


LAYOUTS = {
    "label-studio.json": _label_studio,
    "label-studio-utf16.json": _in_a_browser,
    "label-studio-min.json": _minimal,
    "doccano.jsonl": _doccano,
    "doccano-relations.jsonl": _doccano_relations,
    "spans.jsonl": _spans,
}


def write_json(path, records):
    lines = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
    path.write_text(json.dumps(records, indent=1) if path.suffix == ".json" else lines, encoding="utf-8")
    return path


def write_export(folder, layout, texts):
    """`texts` are pairs of a text and its (start, end, label) spans, in code points."""
    return write_json(folder / layout, [LAYOUTS[layout](at, *each) for at, each in enumerate(texts, 1)])


def as_text(tokens, tags, generator=None):
    """Join words by spaces. With a generator, some spans take in the spaces around them."""
    text, spans = "", []
    for word, tag in zip(tokens, tags, strict=True):
        if tag.startswith("B-"):
            spans.append([len(text), None, tag[2:]])
        text += f"{word} "
        if tag != "O":
            spans[-1][1] = len(text) - 1
    for span in spans if generator else ():
        span[:2] = span[0] - (span[0] > 0 and generator.random() < 0.3), span[1] + (generator.random() < 0.3)
    return text, spans

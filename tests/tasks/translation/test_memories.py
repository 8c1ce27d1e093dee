"""Translation memories in TMX."""

import gzip
import random
from pathlib import Path

import pytest

from hf_reprlearn import UserError, load_corpus
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.tasks.translation.data import ParallelData, ParallelReader

CASES = Path(__file__).parents[2] / "cases" / "files"


def unit(**segments):
    variants = (f'<tuv xml:lang="{tag.replace("_", "-")}"><seg>{text}</seg></tuv>' for tag, text in segments.items())
    return f"<tu>{''.join(variants)}</tu>\n"


def memory(*units, source="EN-us", top=""):
    return f'{top}<tmx version="1.4"><header srclang="{source}"/><body>\n{"".join(units)}</body></tmx>\n'


SIT = unit(DE_de="Setz dich, Jörg.", en_US="Sit down.")
PAIR = ("Sit down.", "Setz dich, Jörg.")
DOCTYPE = '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.tmx", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [tuple(row.values()) for row in load_corpus(tmp_path / name, "translation", **options)]

    return read


def test_the_header_names_the_source():
    assert load_corpus(CASES / "memory.tmx", "translation").to_list() == [
        {"source": "Sit down.", "target": "Setz dich."}
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_a_memory_is_read_as_tools_save_it(read, encoding):
    text = memory(SIT, top=f'<?xml version="1.0" encoding="{encoding}"?>\r\n{DOCTYPE}\r\n')
    assert read(text.encode(encoding)) == read(text.encode(encoding), "a.xml") == [PAIR]
    assert read(gzip.compress(text.replace("xml:lang", "lang").encode(encoding)), "a.TMX.gz") == [PAIR]
    assert read(text.encode("gb18030"), encoding="gb18030") == [PAIR]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('<bpt i="1">&lt;b&gt;</bpt>Sit<ept i="1">&lt;/b&gt;</ept> <hi>down</hi>.', "Sit down."),
        ("Sit<ph>{\\footnote <sub>A <hi>note</hi></sub>}</ph> <![CDATA[<&]]> &amp; &#233;", "Sit <& & é"),
        (
            'one<ph>&lt;br/&gt;</ph>two<ph type="lb"/>three <ph type="lb">\\line</ph>f<ph x="1"/>our',
            "one two three four",
        ),
    ],
)
def test_inline_codes_are_no_text(read, segment, text):
    notes = '<tuv xml:lang="de"><note>n</note><prop type="x">p</prop>'
    assert read(memory(unit(en=segment, de="x").replace('<tuv xml:lang="de">', notes))) == [(text, "x")]


def test_languages_are_chosen_in_any_spelling_and_units_that_lack_one_are_counted(read, caplog):
    text = memory(SIT, unit(en_GB="Go.", fr="Va.", pt_BR="Vá.", pt_PT="Vai."))
    assert read(text, source_lang="German", target_lang="en_XX") == [PAIR[::-1]]
    assert "passed over 1 of 2 units" in caplog.text
    assert read(text, source_lang="en", target_lang="PT-br") == [("Go.", "Vá.")]
    assert read(memory(SIT), target_lang="en") == read(memory(SIT), source_lang="de") == [PAIR[::-1]]
    for options, message in [
        ({}, "has the languages 'de-DE', 'en-US', 'en-GB'.*--source_lang"),
        ({"source_lang": "en", "target_lang": "pt"}, "line 3 has 'pt' as 'pt-BR', 'pt-PT'"),
        ({"source_lang": "en-US", "target_lang": "fr"}, "no unit in both 'en-US' and 'fr'"),
    ]:
        with pytest.raises(UserError, match=message):
            read(text, **options)


def test_the_direction_of_training_holds_for_the_other_splits(tmp_path):
    (tmp_path / "train.tmx").write_text(memory(SIT), encoding="utf-8")
    (tmp_path / "dev.tmx").write_text(memory(SIT, source="de-DE"), encoding="utf-8")
    splits = ParallelReader(ParallelData(data_dir=str(tmp_path))).load_splits(0)
    assert (splits.validation[0]["source"], splits.description["language"]) == (PAIR[0], ["en-US", "de-DE"])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (unit(en_US="a&nbsp;b", de_DE="c"), "line 3 has &nbsp;"),
        (unit(en_US="a" * 1_000_001, de_DE="c"), "line 3: a segment is longer"),
        (unit(en_US="a", de_DE="b", DE_DE="c"), "line 3 has a unit with 2 segments in 'de-DE'"),
        ("<tu><tuv><seg>a</seg></tuv></tu>", "line 3 has a <tuv> without a language"),
    ],
    ids=["entity", "long", "twice", "unnamed"],
)
def test_a_bad_unit_is_named_or_skipped(read, bad, message):
    text = memory(SIT, bad, SIT, top=DOCTYPE)
    with pytest.raises(UserError, match=message):
        read(text)
    assert read(text, skip_bad_rows=True) == [PAIR, PAIR]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (memory(SIT, source="*all*"), "Choose two with --source_lang"),
        (memory(*[SIT] * 1000, unit(en_US="a", fr="b")), "'fr'. Choose two"),
        (memory(SIT)[:-9], "cut short"),
        (memory(unit(en="a & b", de="c")), "line 2 is not valid XML.*bare &"),
        (memory(SIT, top='<?xml version="1.0" encoding="utf-16"?>'), "real encoding with --encoding"),
        (memory(SIT, top='<?xml version="1.0" encoding="shift_jis"?>'), "real encoding with --encoding"),
        ("<xliff/>", "root <xliff>"),
        (memory(SIT, top='<!DOCTYPE tmx [<!ENTITY a "b">]>'), "declares an entity"),
        (memory("<hi>" * 50), "limit of 50 levels"),
        (memory(*(f"<a{number}/>" for number in range(1001))), "limit of 1,000 different"),
        (memory(unit(en="a" * (9 << 20))), "limit of 8 MB"),
    ],
    ids=lambda value: value[:9],
)
def test_a_bad_file_is_refused_even_when_rows_may_be_skipped(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, skip_bad_rows=True)


def test_a_memory_is_streamed(tmp_path):
    (tmp_path / "a.tmx").write_text(memory(*[SIT] * 5000, "<<"), encoding="utf-8")
    assert next(iter(open_table(tmp_path / "a.tmx"))).cells == {"de-DE": PAIR[1], "en-US": PAIR[0]}


def test_a_mutated_memory_is_read_or_refused(tmp_path):
    rng = random.Random(0)
    pieces = [b"", b"<", b"&", b"\0", b"\xff", b"<tu>", b"</tu>", b"<seg/>", b"<ph>a</ph>", b"<tuv/>", b"&a;"]
    for _ in range(300):
        content = memory(SIT, SIT, top=f'<?xml version="1.0" encoding="utf-8"?>{DOCTYPE}').encode()
        at = rng.randrange(len(content))
        (tmp_path / "a.tmx").write_bytes(content[:at] + rng.choice(pieces) + content[at + rng.randrange(3) :])
        try:
            list(open_table(tmp_path / "a.tmx"))
        except UserError as error:
            assert "a.tmx" in str(error)

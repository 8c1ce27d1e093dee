"""The reader and the benchmarks of semantic roles."""

from collections.abc import Iterable

from datasets import Dataset

from hf_reprlearn.data.annotated import AnnotatedFolderReader
from hf_reprlearn.data.benchmark import Benchmark, by_name, split_files
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.formats.table import Table
from hf_reprlearn.tasks.semantic_roles.propositions import FEATURES, read_propositions

_PLACE = "github.com/UniversalPropositions/UP-1.0"
_CREDIT, _LICENCE = "Universal Propositions, Akbik et al. 2015", "CDLA-Sharing 1.0"
_TRAIN, _DEV, _TEST = (f"en_ewt-up-{split}.conllu" for split in ("train", "dev", "test"))


class RoleReader(AnnotatedFolderReader):
    """Reads `tokens`, `predicates`, `roles` and `document_id`."""

    features = FEATURES
    columns = ExampleColumns(inputs=["tokens"], labels=["roles"])
    benchmarks = by_name(
        Benchmark(
            name="up-ewt",
            scored_sizes={"validation": 1974, "test": 2062},
            files=split_files(_TRAIN, _DEV, _TEST),
            published_at=_PLACE,
            credit=_CREDIT,
            licence=_LICENCE,
        ),
        Benchmark(
            name="up-ewt-dev",
            published_as="up-ewt",
            scored_sizes={"test": 2062},
            files=split_files(_DEV, None, _TEST),
            published_at=_PLACE,
            credit=_CREDIT,
            licence=_LICENCE,
        ),
    )

    def build(self, tables: Iterable[Table], source: str) -> Dataset:
        return read_propositions(tables, source)

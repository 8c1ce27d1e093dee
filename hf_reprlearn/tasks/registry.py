"""Finding a task by its name, or from a model."""

from transformers import PreTrainedConfig
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
)

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.tasks.autoencoding.task import TextAutoencoding
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.classification.task import MultipleChoice, TextClassification
from hf_reprlearn.tasks.coreference.task import Coreference
from hf_reprlearn.tasks.language_modeling.objectives import BidirectionalLM, CausalLM, MaskedLM, SkipThought
from hf_reprlearn.tasks.multi_task.task import MultiTask
from hf_reprlearn.tasks.numeric.task import NumericAutoencoding, NumericClassification
from hf_reprlearn.tasks.question_answering.task import QuestionAnswering
from hf_reprlearn.tasks.semantic_roles.task import SemanticRoles
from hf_reprlearn.tasks.similarity.task import SentenceSimilarity
from hf_reprlearn.tasks.tagging.task import TokenClassification
from hf_reprlearn.tasks.translation.task import Translation
from hf_reprlearn.tasks.word_vectors.task import WordVectorsTask

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        TokenClassification,
        TextClassification,
        MultipleChoice,
        SentenceSimilarity,
        QuestionAnswering,
        Translation,
        WordVectorsTask,
        CausalLM,
        MaskedLM,
        BidirectionalLM,
        SkipThought,
        TextAutoencoding,
        NumericAutoencoding,
        NumericClassification,
        MultiTask,
        SemanticRoles,
        Coreference,
    )
}
_ALIASES = {"ner": TokenClassification.name, "sentiment-analysis": TextClassification.name}
_ALIASES |= dict.fromkeys(("srl", "semantic-role-labelling"), SemanticRoles.name)
_ALIASES |= dict.fromkeys(("coref", "coreference-resolution"), Coreference.name)


def task_named(name: str) -> type[Task]:
    name = _ALIASES.get(name, name)
    if name not in TASKS:
        raise UserError(f"There is no task {name!r}. Choose from: {', '.join(TASKS)}.{suggestion(name, TASKS)}")
    return TASKS[name]


def task_name(config: PreTrainedConfig) -> str:
    """Our configs record their task. A stock one shows it in its class name, as in `BertForTokenClassification`."""
    if own := getattr(config, "task", None):
        return own
    classes = config.architectures or ()
    translators = {*MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.values(), "T5WithLMHeadModel"}  # an old name
    if translators.intersection(classes):
        return Translation.name
    for task in TASKS.values():
        suffix = task.auto_class.__name__.removeprefix("AutoModel")
        if suffix and any(name.endswith(suffix) for name in classes):
            return MaskedLM.name if suffix == "ForPreTraining" else task.name  # which is how BERT was pretrained
    return CausalLM.name if set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()).intersection(classes) else ""


def task_of(config: PreTrainedConfig, source: str) -> type[Task]:
    if (name := task_name(config)) in TASKS:
        return TASKS[name]
    raise UserError(
        f"{source} has no head that we can run. Train one with `reprlearn train RECIPE --model_name_or_path MODEL`. "
        "To compare its vectors of texts, add --task sentence-similarity."
    )

"""A whole task from outside the package: a number for each word, such as how long a reader looks at it."""

from datasets import Features, List, Value
from scipy.stats import pearsonr
from torch import inference_mode, nn, tensor

from hf_reprlearn import RecurrentConfig, UserError
from hf_reprlearn.data.reader import Reader
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.modeling.auto import OwnAutoModel
from hf_reprlearn.modeling.registry import register_head
from hf_reprlearn.modeling.word_heads import WordHeadMixin
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.batches import encode_words
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import FromScorer, TrainingSetup

TASK = "word-scores"


class AutoModelForWordScores(OwnAutoModel):
    """An encoder that gives each word a number."""


@register_head
class RecurrentForWordScores(WordHeadMixin):
    """A linear layer on each word's vector. `logits` and `labels` list the words of the whole batch, in order."""

    config_class = RecurrentConfig
    task, auto_class = TASK, AutoModelForWordScores

    def build_head(self) -> None:
        self.output = nn.Linear(self.config.hidden_size, 1)

    def forward(self, input_ids, attention_mask=None, word_ids=None, labels=None, num_items_in_batch=None, **inputs):
        encoded, words = self.read(input_ids, attention_mask, word_ids, **inputs)
        logits = self.output(words.vectors(encoded.last_hidden_state))[words.mask][:, 0]  # (words,)
        if labels is None:
            return {"logits": logits}
        loss = self.per_label(labels, num_items_in_batch, squared_error=(logits - labels).square().sum())
        return {"loss": loss, "logits": logits}


class ScoreReader(Reader):
    """Reads a table whose columns `tokens` and `scores` hold lists of equal length."""

    features = Features(tokens=List(Value("string")), scores=List(Value("float32")))
    columns = ExampleColumns(inputs=["tokens"], labels=["scores"])

    def examples(self, table):
        for number, cells in table.records():
            tokens, scores = cells.get("tokens"), cells.get("scores")
            if not (isinstance(tokens, list) and isinstance(scores, list) and 0 < len(tokens) == len(scores)):
                raise UserError(f"{table.place(number)} needs a list of `tokens`, and one of as many `scores`.")
            yield {"tokens": tokens, "scores": scores}


def predict_scores(model, tokenizer, sentences):
    """Yield a list of numbers for each list of words. The pipeline and `score` both call this."""
    for group in in_groups(sentences, 32):
        inputs = {name: values.to(model.device) for name, values in encode_words(tokenizer, group)[0].items()}
        with inference_mode():
            logits = model.eval()(**inputs)["logits"]
        yield from (scores.tolist() for scores in logits.split([len(words) for words in group]))


class ScorePipeline(TaskPipeline):
    """Gives each word of a text with its `score`."""

    def run(self, texts, parameters):
        for group in in_groups(texts):
            sentences = [self.tokenizer.split(text).words for text in group]
            for words, scores in zip(sentences, predict_scores(self.model, self.tokenizer, sentences), strict=True):
                yield [{"word": word, "score": score} for word, score in zip(words, scores, strict=True)]


@register_task()
class WordScores(Task):
    name, auto_class = TASK, AutoModelForWordScores
    reader_class, pipeline_class = ScoreReader, ScorePipeline

    def training_setup(self, splits, tokenizer, model, seed):
        def collate(rows):
            inputs, _ = encode_words(tokenizer, [row["tokens"] for row in rows])
            return inputs | {"labels": tensor([score for row in rows for score in row["scores"]])}

        validation = FromScorer(splits.validation, lambda examples: self.score(model, tokenizer, examples))
        return TrainingSetup(examples=splits.train, collator=collate, validation=validation)

    def metric_names(self, splits):
        return ["pearson"]

    def score(self, model, tokenizer, dataset):
        found = [score for scores in predict_scores(model, tokenizer, dataset["tokens"]) for score in scores]
        return {"pearson": float(pearsonr(found, [score for scores in dataset["scores"] for score in scores])[0])}

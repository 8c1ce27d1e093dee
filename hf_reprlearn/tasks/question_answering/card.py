"""What a model card says of a model that answers questions."""

from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code


class QuestionAnsweringCard(TaskCard):
    pipeline_tag = "question-answering"
    example = 'question="Where did she go?", context="Angela Merkel visited Lisbon in May."'

    def summary(self) -> list[str]:
        head = "a span head" if isinstance(self.config, ReprlearnConfig) else "its stock head"
        if getattr(self.config, "head", None) == "san":
            head = f"the {self.config.num_answer_steps}-step answer module of Liu et al. 2018"
        options = [key for key in ("exact_match_feature", "self_attention") if getattr(self.config, key, False)]
        summary = [f"{self.opening(f'with {head} for {code(self.task)}')} {self.size}"]
        if options:
            summary.append(f"Options beyond the paper: {', '.join(map(code, options))}.")
        if decay := self.results.get("ema_decay"):
            summary.append(f"Its weights are a moving average, with `ema_decay` {decay:g}.")
        train, validation = self.results["data"]["train"], self.results["data"].get("validation", {})
        if published := train.get("sample_of"):
            count = train["sentences"] + (validation["sentences"] if validation.get("held_out") else 0)
            summary.append(
                f"The run had {count:,} training questions, which is **{count / published:.0%} of the training set**. "
                "Published scores come from all of it."
            )
        return summary

    def limits(self) -> list[str]:
        limits = [
            "An answer is always a piece of the passage. Expect lower scores on text of another kind or language."
        ]
        if not self.config.answer_settings.get("handle_impossible_answer"):
            limits.append("It saw no question without an answer, and so answers even where the passage has none.")
        return limits + self.untested

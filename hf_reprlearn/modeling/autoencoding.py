"""What autoencoders share, whatever they read: the code, its inference, and the objective."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from transformers import AutoModelForPreTraining, PreTrainedConfig

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.heads import CODE_KEYS
from hf_reprlearn.modeling.versions import OutputWithCache
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count
from hf_reprlearn.ops.posteriors import Categorical, Gaussian, Posterior
from hf_reprlearn.ops.variational import ESTIMATORS, Losses, gradient_only, optimize

TEXT_AUTOENCODING, NUMERIC_AUTOENCODING = AUTOENCODING = ("text-autoencoding", "numeric-autoencoding")
PLAIN, GAUSSIAN, CATEGORICAL = LATENT_TYPES = ("plain", "gaussian", "categorical")
AMORTIZED, PER_EXAMPLE, SEMI_AMORTIZED = INFERENCES = ("amortized", "per_example", "semi_amortized")


@strict
class LatentConfig(ReprlearnConfig):
    """The fields of an encoder that can become an autoencoder.

    Args:
        latent_type: "plain" for a code that is one point, or for a VAE "gaussian" or "categorical".
        latent_size: The number of latent variables. With None, a plain code is the encoder's own vector.
        num_latent_classes: The number of values of each categorical variable.
        gradient_estimator: "reparameterization" or "score_function". By default the first, where it applies.
        num_latent_samples: The codes that training draws for each example. The score function estimator draws at least
            two.
        kl_weight: The weight of the KL term in training.
        free_bits: In training, the nats of KL divergence that each variable may have at no cost.
        inference: The posterior is the encoder's ("amortized"), or is optimised for each example from the prior
            ("per_example") or from the encoder's ("semi_amortized").
        num_inference_steps: The steps of that optimisation.
        inference_learning_rate: The initial learning rate of that optimisation.
        decoder_word_dropout: The chance that training hides a word from the decoder of a text.
    """

    latent_type: str = PLAIN
    latent_size: int | None = 32
    num_latent_classes: int = 10
    gradient_estimator: str | None = None
    num_latent_samples: int = 1
    kl_weight: float | int = 1.0
    free_bits: float | int = 0.0
    inference: str = AMORTIZED
    num_inference_steps: int = 20
    inference_learning_rate: float | int = 0.3
    decoder_word_dropout: float | int = 0.0

    def validate_latent(self) -> None:
        self.check_choices(latent_type=LATENT_TYPES, inference=INFERENCES, gradient_estimator=ESTIMATORS)
        self.check_minimums(latent_size=1, num_latent_samples=1, num_inference_steps=1)
        self.check_minimums(kl_weight=0, free_bits=0, inference_learning_rate=0, num_latent_classes=2)
        if self.latent_type == CATEGORICAL and self.gradient_estimator == "reparameterization":
            raise ValueError("A categorical code cannot be reparameterised; give gradient_estimator=score_function.")
        if self.is_variational and self.latent_size is None:
            raise ValueError(f"latent_type={self.latent_type!r} needs a latent_size, such as 32.")
        if not self.is_variational and self.inference != AMORTIZED:
            raise ValueError(f"inference={self.inference!r} is for a VAE; give latent_type=gaussian or categorical.")

    @property
    def is_variational(self) -> bool:
        return self.latent_type != PLAIN


@dataclass
class AutoencoderOutput(OutputWithCache):
    """What an autoencoder returns.

    Attributes:
        loss: With `labels`, the reconstruction loss plus any KL term, per token or feature. In evaluation the KL term
            has its full weight, so a VAE's loss is an estimate of the negative ELBO.
        logits: For text, the logits of its tokens given `codes`, `(batch, length, vocab_size)`.
        reconstruction: For numbers, the decoded `codes` in the unit of the input, `(batch, features)`.
        codes: The likeliest code, `(batch, code_size)`.
        reconstruction_loss: The reconstruction loss of each example, `(batch,)`. A VAE computes it from sampled codes.
        kl: Each example's KL divergence from the prior, `(batch,)`.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        cache: The decoder's state, in `generate`.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    reconstruction: Tensor | None = None
    codes: Tensor | None = None
    reconstruction_loss: Tensor | None = None
    kl: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    cache: Any = None

    def __getitem__(self, key: Any) -> Any:
        """`Trainer` asks for the logits under label smoothing."""
        if key == "logits" and key not in self:
            raise KeyError("This autoencoder's output has no logits, so `label_smoothing_factor` does not apply.")
        return super().__getitem__(key)


class AutoencodingMixin(HeadMixin):
    """Passes its input through one vector. As a VAE (Kingma & Welling 2014) it maximises the ELBO.

    The class that uses this calls `build_bottleneck`, and has `summarize`, `labels_of`, `losses` and `decode`.
    `kl_share` multiplies the KL term in training, and is what `KlAnnealing` sets.
    """

    auto_class = AutoModelForPreTraining
    is_pretraining = True
    kl_share = 1.0

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """A saved autoencoder keeps the shape of its code, unless the recipe is for another kind of code."""
        if saved.task == cls.task and settings.get("latent_type") in (None, saved.latent_type):
            kept = {*CODE_KEYS, "pooling"}.intersection(defaults)
            settings = {key: value for key, value in settings.items() if key not in kept}
        return super().continued_settings(saved, settings, defaults, grow)

    def build_bottleneck(self, input_size: int) -> None:
        config = self.config
        classes = config.num_latent_classes if config.latent_type == CATEGORICAL else 1
        self.code_size: int = (config.latent_size or input_size) * classes
        width = self.code_size * (2 if config.latent_type == GAUSSIAN else 1)
        self.bottleneck: Any = nn.Identity() if config.latent_size is None else nn.Linear(input_size, width)

    def summarize(self, *args: Any, **inputs: Any) -> tuple[Tensor, tuple[Tensor, ...] | None]:
        """Return the encoder's one vector for each example, and any hidden states that were asked for."""
        raise NotImplementedError

    def labels_of(self, *args: Any, **inputs: Any) -> Tensor:
        """Return the labels by which these inputs reconstruct themselves."""
        raise NotImplementedError

    def losses(self, codes: Tensor, labels: Tensor) -> Losses:
        """Score `(batch, samples, code_size)` codes."""
        raise NotImplementedError

    def decode(self, codes: Tensor, **options: Any) -> Tensor:
        """Return what `(batch, code_size)` codes stand for."""
        raise NotImplementedError

    @torch.no_grad()
    def encode(self, *args: Any, **inputs: Any) -> Tensor:
        """Return the likeliest code of each input.

        Args:
            *args: The inputs: `input_ids` and `attention_mask`, each `(batch, length)`, or `features`,
                `(batch, num_features)`.
            **inputs: The same by name, and any other outputs of the tokenizer.

        Returns:
            The codes, `(batch, code_size)`.
        """
        parameters = self.guess(*args, **inputs)
        if self.config.inference != AMORTIZED:
            parameters = self.infer(parameters, self.labels_of(*args, **inputs))
        return self.mode(parameters)

    def reconstruct(self, *args: Any, options: dict[str, Any] | None = None, **inputs: Any) -> Tensor:
        """Encode inputs, and decode their codes.

        Args:
            *args: The inputs, as for `encode`.
            options: Keyword arguments for `decode`.
            **inputs: The inputs by name.

        Returns:
            Token ids, `(batch, length)`, or features, `(batch, num_features)`.
        """
        return self.decode(self.encode(*args, **inputs), **options or {})

    def sample(self, num_samples: int = 1, generator: torch.Generator | None = None, **options: Any) -> Tensor:
        """Decode codes that are drawn from a VAE's prior. A plain autoencoder has none, and refuses.

        Args:
            num_samples: The number of codes.
            generator: The random generator for the codes. By default torch's global one.
            **options: Keyword arguments for `decode`.

        Returns:
            Token ids, `(num_samples, length)`, or features, `(num_samples, num_features)`.
        """
        return self.decode(self.prior_codes(num_samples, generator), **options)

    def interpolate(self, start: Tensor, end: Tensor, num_samples: int = 10, **options: Any) -> Tensor:
        """Decode evenly spaced points on the line between two codes.

        Args:
            start: The first code, `(code_size,)`.
            end: The last code, `(code_size,)`.
            num_samples: The number of points, including both ends.
            **options: Keyword arguments for `decode`.

        Returns:
            Token ids, `(num_samples, length)`, or features, `(num_samples, num_features)`.
        """
        shares = torch.linspace(0, 1, num_samples, device=start.device, dtype=start.dtype)
        return self.decode(torch.lerp(start, end, shares[:, None]), **options)

    def prior_codes(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        if not self.config.is_variational:
            raise UserError(
                "A plain autoencoder has no prior to draw from. Interpolate between two inputs, or train with "
                "--latent_type gaussian."
            )
        prior = self.posterior(torch.zeros(count, self.bottleneck.out_features, device=self.device))
        return prior.sample(self.noise(count, 1, generator))[:, 0]

    def guess(self, *args: Any, **inputs: Any) -> Tensor:
        """Return the encoder's parameters of each posterior, or its plain codes: `(batch, width)`."""
        return self.bottleneck(self.summarize(*args, **inputs)[0]).float()

    def posterior(self, parameters: Tensor) -> Posterior:
        if self.config.latent_type == CATEGORICAL:
            return Categorical(parameters[:, None], self.config.num_latent_classes)
        return Gaussian(parameters[:, None])

    def mode(self, parameters: Tensor) -> Tensor:
        return self.posterior(parameters).mode[:, 0] if self.config.is_variational else parameters

    def noise(
        self,
        batch_size: int,
        samples: int,
        generator: torch.Generator | None = None,
        device: torch.device | None = None,
    ) -> Tensor:
        """Draw standard normal `(batch_size, samples, code_size)` for a device, by default the model's."""
        device, shape = device or self.device, (batch_size, samples, self.code_size)
        return torch.randn(shape, generator=generator, device=generator.device if generator else device).to(device)

    def infer(self, guess: Tensor, labels: Tensor, repeatable: bool = True) -> Tensor:
        """Return the parameters of the posterior that the config's `inference` finds."""
        config = self.config
        if config.inference == AMORTIZED:
            return guess
        start = torch.zeros_like(guess) if config.inference == PER_EXAMPLE else guess
        return self.refine(start, labels, config.num_inference_steps, config.inference_learning_rate, repeatable)

    def refine(
        self, start: Tensor, labels: Tensor, steps: int, rate: float, repeatable: bool = True, samples: int = 1
    ) -> Tensor:
        """Raise each example's ELBO. If `repeatable`, all get the same draws, so batch mates change nothing."""
        generator = torch.Generator().manual_seed(0) if repeatable else None

        def loss_of(parameters: Tensor) -> Tensor:
            noise = self.noise(1 if repeatable else len(start), max(samples, self._samples), generator, start.device)
            return self.negative_elbo(parameters, labels.clone(), noise.expand(len(start), -1, -1))[0]

        return optimize(start, loss_of, steps, rate)

    @property
    def _estimator(self) -> str:
        usual = "score_function" if self.config.latent_type == CATEGORICAL else "reparameterization"
        return self.config.gradient_estimator or usual

    @property
    def _samples(self) -> int:
        return max(self.config.num_latent_samples, 2 if self._estimator == "score_function" else 1)

    def negative_elbo(self, parameters: Tensor, labels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the batch's sum of E_q[-log p(x | z)] + KL(q || p), and each example's two terms."""
        total, charged, each, kl = self._elbo_terms(parameters, labels, noise)
        return total + charged, each, kl

    def _elbo_terms(self, parameters: Tensor, labels: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        """Return the batch's two sums apart, and then each example's two terms.

        Training weighs the KL and grants free bits. Kingma et al. 2016 grant them to a batch's mean. Here each example
        has its own (Li et al. 2019), so that the loss does not depend on how a batch is divided.
        """
        posterior = self.posterior(parameters)
        total, each = ESTIMATORS[self._estimator](posterior, partial(self.losses, labels=labels), noise)
        charged = kl = posterior.kl(posterior.prior)[:, 0]
        if self.training:
            charged = self.kl_share * self.config.kl_weight * kl.clamp(min=self.config.free_bits)
        return total, _of_labelled(charged, labels).sum(), each.mean(1), kl.sum(1).detach()

    def objective(
        self, summary: Tensor, labels: Tensor, noise: Tensor | None, count: Tensor | int | None
    ) -> dict[str, Tensor]:
        """Return the fields of the output that follow from labels, of which the whole step has `count`.

        With optimised posteriors this is variational EM: the decoder learns under them, and the encoder learns to come
        near them (Hjelm et al. 2016). Unlike in Kim et al. 2018, no gradient passes through the optimisation.
        """
        guess, count = self.bottleneck(summary).float(), label_count(labels, count)
        if not self.config.is_variational:
            total, each = self.losses(guess[:, None], labels)
            return {"loss": total / count, "codes": guess, "reconstruction_loss": each[:, 0]}
        parameters = self.infer(guess, labels, repeatable=noise is not None or not self.training)
        noise = self.noise(len(guess), self._samples, device=guess.device) if noise is None else noise
        total, charged, each, kl = self._elbo_terms(parameters, labels, noise)
        if parameters is not guess:
            distances = self.posterior(parameters).kl(self.posterior(guess))
            total = total + gradient_only(_of_labelled(distances, labels).sum())
        loss = self.sum_terms(reconstruction=total / count, kl=charged / count)
        return {"loss": loss, "codes": self.mode(parameters), "reconstruction_loss": each, "kl": kl}


def has_labels(labels: Tensor) -> Tensor:
    """Mark the rows that are not all -100."""
    return (labels != IGNORE_INDEX).any(1)


def _of_labelled(terms: Tensor, labels: Tensor) -> Tensor:
    """Zero the terms of the rows without labels. Selecting the others would wait for a GPU."""
    return torch.where(has_labels(labels).view(-1, *[1] * (terms.ndim - 1)), terms, 0)

"""A config read into the sizes of its blocks, before any sharding."""

from collections.abc import Mapping
from dataclasses import dataclass

from tilebook.tuner.plans.reading.attention import Attention, read_attention
from tilebook.tuner.plans.reading.coverage import require_covered
from tilebook.tuner.plans.reading.experts import Experts, read_experts, sparse_layers
from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.reading.implied import implied_fields
from tilebook.tuner.plans.reading.mlp import Mlp, read_activation, read_dense_mlp
from tilebook.tuner.plans.shards import Shard

_TEXT_SECTIONS = ("text_config", "llm_config", "language_config", "thinker_config")
_MAX_NESTING = 4


@dataclass(frozen=True)
class Model:
    hidden: int
    norm: str
    """The op: `layernorm` or `rmsnorm`."""
    post_norm: bool
    attention: Attention
    dense_mlp: Mlp | None
    experts: Experts | None

    @property
    def mlps(self) -> list[Mlp]:
        """The MLPs that every token goes through."""
        return [mlp for mlp in (self.dense_mlp, self.experts.shared if self.experts else None) if mlp]

    def shards(self, tp: int, ep: int, extra_experts: int) -> list[Shard]:
        dense = self.attention.shards(tp) + [shard for mlp in self.mlps for shard in mlp.shards(tp)]
        return dense + self.experts.shards(tp, ep, extra_experts) if self.experts else dense


def read_model(config: object) -> Model:
    fields = _language_model(config)
    hidden = fields.size("hidden_size", "n_embd")
    attention = read_attention(fields, hidden)
    norm = _read_norm(fields)
    activation = read_activation(fields, norm)
    sparse = sparse_layers(fields)
    return Model(
        hidden=hidden,
        norm=norm,
        post_norm=_is_post_norm(fields, norm),
        attention=attention,
        dense_mlp=None if all(sparse) else read_dense_mlp(fields, hidden, activation),
        experts=read_experts(fields, hidden, activation) if any(sparse) else None,
    )


def _language_model(config: object) -> Fields:
    """The fields of the text model, which a multimodal config nests beside its encoders."""
    if not isinstance(config, Mapping):
        raise unreadable(f"must be the JSON object of a config.json, not {shown(config)}")
    fields, model_type = Fields(config), ""
    for _ in range(_MAX_NESTING):
        model_type = fields.text("model_type") or model_type
        inner = fields.section(*_TEXT_SECTIONS)
        if inner is None:
            fields = fields.with_defaults(implied_fields(model_type))
            require_covered(fields, model_type)
            return fields
        fields = inner.with_defaults({"is_encoder_decoder": fields.flag("is_encoder_decoder")})
    raise unreadable("the text model's config is nested too deeply; give that object itself")


def _read_norm(fields: Fields) -> str:
    if stated := fields.text("norm_type"):
        norm = stated.lower().replace("_", "")
        if norm not in ("layernorm", "rmsnorm"):
            raise unreadable(f'norm_type must be "layernorm" or "rmsnorm", not {shown(stated)}')
        return norm
    if fields.find("rms_norm_eps"):
        return "rmsnorm"
    if fields.find("layer_norm_eps", "layer_norm_epsilon", "norm_epsilon"):
        return "layernorm"
    raise unreadable('no field says which norm the model uses; add "norm_type": "rmsnorm" or "layernorm" to the config')


def _is_post_norm(fields: Fields, norm: str) -> bool:
    before = fields.flag("do_layer_norm_before", "pre_norm")
    if before is not None:
        return not before
    # Token types come with BERT's schema, whose blocks normalise after the residual add.
    return norm == "layernorm" and fields.find("type_vocab_size") is not None

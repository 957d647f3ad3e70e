"""The eight ops that the norm kernel implements."""

from itertools import product
from typing import NamedTuple


class Form(NamedTuple):
    centered: bool
    """LayerNorm, which subtracts the mean and has a bias. RMSNorm does neither."""
    add: bool = False
    quantize: bool = False

    @property
    def op(self) -> str:
        return f"{'add_' * self.add}{'layernorm' if self.centered else 'rmsnorm'}{'_quantize' * self.quantize}"


FORMS = {form.op: form for form in map(Form._make, product((True, False), (False, True), (False, True)))}

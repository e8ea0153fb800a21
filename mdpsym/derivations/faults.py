"""The kinds of small change that mend a slip."""

from typing import Literal, get_args

Fault = Literal["factor", "sign", "prime", "weight", "index", "policy", "second policy", "meaning", "direction"]
EVERY_FAULT: tuple[Fault, ...] = get_args(Fault)
IN_ARITHMETIC: tuple[Fault, ...] = ("sign", "weight", "index")
# No hypothesis would explain these, as one might a max in the place of a mean.
OF_THE_PEN: tuple[Fault, ...] = (*IN_ARITHMETIC, "factor", "prime", "policy")

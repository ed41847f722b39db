"""Match genotypes to a model by variant ID and counted allele."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from cvxreg.base.arrays import Indices, Mask
from cvxreg.io.names import counted, listing, note, repeated

Alleles = Mapping[str, Sequence[str]]  # for each variant its counted and its other allele
_UNKNOWN = ("", "0", ".")  # PLINK writes 0 or . for an allele that no sample carries


def match_variants(genotypes: pd.DataFrame, wanted: Alleles, needed: Mask, *, fill: bool) -> tuple[Indices, Mask]:
    """For each of a model's variants: its column, or -1 if there is none to use, and whether that holds 2 - x.

    Only the variants that are `needed` have to match. With `fill` they may be absent too.
    """
    given = genotypes.attrs.get("alleles")
    if given is None:
        raise ValueError("The model was fitted to PLINK genotypes, whose alleles it has to match. Use read_plink.")
    refuse_shared_ids(name for name in genotypes.columns.tolist() if name in wanted)
    names = np.array(list(wanted), dtype=object)
    columns = {name: place for place, name in enumerate(genotypes.columns.tolist()) if name in given}
    kinds = np.array([_compare(pair, given[name]) if name in columns else "absent" for name, pair in wanted.items()])
    if len(wrong := names[needed & (kinds == "mismatched")]):
        here, there = (f"{pair[0]}/{pair[1] or '?'}" for pair in (given[wrong[0]], wanted[wrong[0]]))
        raise ValueError(
            f"The alleles of {counted(len(wrong), 'variant')} cannot be matched to the model's: {wrong[0]!r} is "
            f"{here} here (counted/other), and {there} in the model. Check the strand. "
            "A .raw file names both alleles only after plink --recode A include-alt; .bed and .traw always do."
        )
    if absent := names[needed & (kinds == "absent")].tolist():
        lack = f"lacks {counted(len(absent), 'variant')} of the {needed.sum():,} that the model uses: {listing(absent)}"
        if (kinds == "absent").all():
            raise ValueError(f"It {lack}. Its variants have IDs such as {listing(list(genotypes.columns[:3]))}.")
        if not fill:
            raise ValueError(f"It {lack}. Pass `missing='mean'` to fill them with their training means.")
        note(f"The file {lack}. They count as missing calls.")
    flipped = kinds == "flipped"
    usable = flipped | (kinds == "same")
    if idle := np.count_nonzero(~usable & ~needed):
        note(f"No match for {counted(int(idle), 'variant')} with coefficient 0, which changes nothing.")
    if flipped.any():
        note(f"Recoded {counted(int(flipped.sum()), 'variant')} for which the file counts the other allele.")
    return np.where(usable, [columns.get(name, -1) for name in names], -1), flipped


def refuse_shared_ids(variants: Iterable[str]) -> None:
    if twice := repeated(variants):
        raise ValueError(
            f"More than one variant has the ID {listing(twice)}, so data cannot be matched to a model. "
            "Give each its own, with plink2 --set-all-var-ids, or leave them out of training with `ignore`."
        )


def _compare(wanted: Sequence[str], given: Sequence[str]) -> str:
    """Two (counted, other) pairs agree if some allele is known to both and none contradicts."""
    if tuple(wanted) == tuple(given):
        return "same"
    if not _case_matters(wanted, given):
        wanted = [allele.upper() for allele in wanted]
        given = [allele.upper() for allele in given]
    for kind, order in (("same", given), ("flipped", given[::-1])):
        known = [(a, b) for a, b in zip(wanted, order, strict=True) if a not in _UNKNOWN and b not in _UNKNOWN]
        if known and all(a == b for a, b in known):
            return kind
    return "mismatched"


def _case_matters(wanted: Sequence[str], given: Sequence[str]) -> bool:
    """It does for D and d. If neither file names both alleles, only bases, such as a and A, are surely the same."""
    whole = [pair for pair in (wanted, given) if not set(pair) & set(_UNKNOWN)]
    if whole:
        return any(first.upper() == second.upper() for first, second in whole)
    return not set("".join((*wanted, *given)).upper()) <= set("ACGT0.")

"""The base of every group of settings: strict types, and errors that name the key."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from abm_bandits.core.errors import InputError, unknown

Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Settings whose limits are declared once, on their fields. Build them with `parse`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Check `values`. Errors put `where`, such as "world.", before the key."""
        if not isinstance(values, Mapping):
            raise InputError(f"{where.rstrip('. ')} must be a table of settings, not {values!r}")
        for key in values:
            if key not in cls.model_fields:
                raise unknown("key", f"{where}{key}", (where + name for name in cls.model_fields))
        try:
            return cls.model_validate(plain(values))
        except ValidationError as failure:
            raise InputError(_explain(failure, where)) from None


def plain(value: Any) -> Any:
    """`value` with NumPy arrays, NumPy numbers, tuples and ranges as lists and Python numbers."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value


def _explain(failure: ValidationError, where: str) -> str:
    # A union fails once for each of its types. The one whose type fitted tells the real cause.
    error = min(failure.errors(), key=lambda e: (e["type"].endswith("_type"), -len(e["loc"])))
    key = f"{where}{error['loc'][0]}" if error["loc"] else where.rstrip(". ")
    if error["type"] == "missing":
        return f"{key} is required"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    return f"{key}: {error['msg'][0].lower()}{error['msg'][1:]}, not {error['input']!r}"

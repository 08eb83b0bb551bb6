"""Named ints that lie side by side in an int64 array, where kernels and Python both read and write them."""

from typing import Any, ClassVar, Protocol, Self, TypeGuard, TypeVar, get_type_hints, overload

import numpy as np


class Struct:
    """A subclass annotates its fields as ints. A field that is not given a value is 0."""

    FIELDS: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls)
        del hints["FIELDS"]
        for index, (name, hint) in enumerate(hints.items()):
            if hint is not int or name == "words" or (hasattr(cls, name) and name not in cls.FIELDS):
                raise TypeError(f"{cls.__name__}.{name}: a field is an int with no default and a free name")
            setattr(cls, name, _field(index))
        cls.FIELDS = tuple(hints)

    def __init__(self, **values: int) -> None:
        self.words = np.zeros(len(self.FIELDS), np.int64)
        for name, value in values.items():
            self.words[self.index_of(name)] = value

    @classmethod
    def index_of(cls, field: str) -> int:
        if field not in cls.FIELDS:
            raise TypeError(f"{cls.__name__} has no field `{field}`")
        return cls.FIELDS.index(field)

    @classmethod
    def from_words(cls, words: np.ndarray) -> Self:
        struct = cls()
        struct.words[:] = words
        return struct

    def copy_from(self, other: Self) -> None:
        self.words[:] = other.words


def _field(index: int) -> property:
    def write(struct: Struct, value: int) -> None:
        struct.words[index] = value

    return property(lambda struct: struct.words.item(index), write)


def is_struct_class(value: object) -> TypeGuard[type[Struct]]:
    return isinstance(value, type) and issubclass(value, Struct)


Kind = TypeVar("Kind", bound=Struct)


class Structs(Protocol[Kind]):
    """An array of structs: `local(size, Kind)`, or an int64 array that is passed to the kernel."""

    def __len__(self) -> int: ...

    @overload
    def __getitem__(self, index: int) -> Kind: ...

    @overload
    def __getitem__(self, index: slice) -> Any: ...

    def __getitem__(self, index: int | slice) -> Any: ...

    def __setitem__(self, index: int, value: Kind) -> None: ...

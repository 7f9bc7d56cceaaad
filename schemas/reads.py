"""What a read asks. The client and the HTTP API both check their arguments with these."""

from collections.abc import Iterable
from typing import Annotated, Any, Generic, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from memstream.schemas.errors import InvalidInput, describe
from memstream.schemas.fields import Frozen, Metadata, Name, Text, Time, not_blank
from memstream.schemas.memories import Kind, Memory, Operation
from memstream.schemas.scope import Scope

T = TypeVar("T")
F = TypeVar("F", bound=Frozen)

MAX_QUERY_CHARS = 100_000
MAX_RECALL = 1000
MAX_PAGE = 1000
MAX_BUDGET = 1_000_000
MAX_OTHERS = 16
START = "start"  # the place before a scope's first operation


def checked(model: type[F], /, **fields: object) -> F:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None


def _listed(value: object) -> list[object]:
    many = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return [] if value is None else list(value) if many else [value]  # type: ignore[call-overload]


def _kinds(value: object) -> list[object]:
    for kind in (kinds := _listed(value)):
        if kind not in get_args(Kind):
            raise ValueError(f"{kind!r:.40} is not one of {', '.join(get_args(Kind))}")
    return kinds


def _extra(value: object) -> object:
    return {"note": value} if isinstance(value, str) else value


Count = Annotated[int, Field(ge=1, strict=True)]
Kinds = Annotated[list[Kind], BeforeValidator(_kinds)]
Others = Annotated[list[Name], Field(max_length=MAX_OTHERS), BeforeValidator(_listed)]
Query = Annotated[Text, Field(max_length=MAX_QUERY_CHARS)]
Cursor = Annotated[str, Field(pattern=r"^[0-9]{1,18}$", description="A page's `next`.")]
Tokens = Annotated[
    list[str],
    Field(max_length=1000, description="The tokens of writes to wait for."),
    BeforeValidator(_listed, json_schema_input_type=list[str] | str | None),
]


class Labels(Frozen):
    tenant: Name = "default"
    user: Name
    agent: Name | None = None
    conversation: Name | None = None


class Read(Frozen):
    model_config = ConfigDict(extra="forbid")

    tenant: Name = "default"
    user: Name
    after: Tokens = Field(default_factory=list)

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant, self.user)


class Filtered(Read):
    kinds: Kinds | None = None
    as_of: Time | None = None
    where: Metadata = Field(default_factory=dict)


class RecallRead(Filtered):
    query: Annotated[Query, AfterValidator(not_blank)]
    limit: Annotated[Count, Field(le=MAX_RECALL)] = 10
    since: Time | None = None
    until: Time | None = None
    also: Others = Field(default_factory=list)
    explain: bool = False


class ContextRead(Read):
    query: Query | None = None
    budget: Annotated[Count, Field(le=MAX_BUDGET)] = 1000
    documents: bool = False
    extra: Annotated[Metadata, BeforeValidator(_extra)] = Field(default_factory=dict)
    also: Others = Field(default_factory=list)


class Paged(Read):
    limit: Annotated[Count, Field(le=MAX_PAGE)] = 100
    cursor: Cursor | None = None


class MemoriesRead(Filtered, Paged):
    about: Name | None = None
    known_at: Time | None = None


class LogRead(Paged):
    since: Time | None = None


class MemoryRead(Read):
    memory_id: Text


class OutcomeRead(Read):
    id: Name
    timeout: Annotated[float, Field(ge=0, le=10**8)] | None = None


class Selector(Frozen):
    """The arguments of calls on more than one scope."""

    model_config = ConfigDict(extra="forbid")

    tenant: Name | None = None
    user: Name | None = None


class UsersRead(Frozen):
    model_config = ConfigDict(extra="forbid")

    tenant: Name | None = None
    limit: Annotated[Count, Field(le=MAX_PAGE)] = MAX_PAGE
    cursor: Name | None = None


class Moment(Frozen):
    model_config = ConfigDict(extra="forbid")

    now: Time | None = None


class Until(Frozen):
    to: Time | None = None


class Rebuilding(Frozen):
    model_config = ConfigDict(extra="forbid")

    extract: bool = False


class Page(Frozen, Generic[T]):
    items: list[T]
    next: str | None = None


class MemoryPage(Page[Memory]):
    pass


class OperationPage(Page[Operation]):
    pass


class UserPage(Page[str]):
    pass


class Timeline(Frozen):
    memories: list[Memory]
    operations: list[Operation]


class Written(Frozen):
    """An event is durable. `operation` is there if the call waited."""

    id: str
    token: str
    operation: Operation | None = None


class Failure(Frozen):
    error: str = Field(description="InvalidInput, NotFound, Conflict, Unavailable or Denied.")
    message: str


class Batch(Frozen):
    model_config = ConfigDict(extra="forbid")

    events: list[dict[str, Any]] = Field(max_length=MAX_PAGE)


class Outcomes(Frozen):
    results: list[Written | Failure]

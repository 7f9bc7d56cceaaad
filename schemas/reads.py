"""A request model for each read, and its answer. The client, server and backends all use these."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from memstream.schemas.errors import InvalidInput, describe
from memstream.schemas.fields import (
    MAX_NAME_CHARS,
    Frozen,
    Metadata,
    Name,
    Project,
    Strict,
    Text,
    Time,
    end_of_day,
    not_blank,
)
from memstream.schemas.memories import Context, Entity, Kind, Memory, Operation
from memstream.schemas.scope import ScopeKey

T = TypeVar("T")
F = TypeVar("F", bound=Frozen)

MAX_QUERY_CHARS = 100_000
MAX_RECALL = 1000
MAX_PAGE = 1000
MAX_BUDGET = 1_000_000
MAX_OTHERS = 16
START = "start"  # the place before a scope's first operation


def checked(model: type[F], /, **fields: object) -> F:
    """Validate a caller's arguments, and raise `InvalidInput` with the cause."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(describe(error)) from None


def _listed(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(value, str | dict):
        return list(value)
    return [] if value is None else [value]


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
    project: Project | None = None
    agent: Name | None = None
    conversation: Name | None = None


class Page(Frozen, Generic[T]):
    items: list[T]
    next: str | None = None


class MemoryPage(Page[Memory]):
    pass


class OperationPage(Page[Operation]):
    pass


class UserPage(Page[str]):
    pass


class EntityPage(Page[Entity]):
    pass


class Fetched(Frozen):
    record: Memory | None = None


class Timeline(Frozen):
    memories: list[Memory]
    operations: list[Operation]


class Read(Strict):
    """Names a scope, and the writes that must be visible before it is read."""

    tenant: Name = "default"
    user: Name
    project: Project | None = None
    after: Tokens = Field(default_factory=list)

    @property
    def scope(self) -> ScopeKey:
        return ScopeKey(self.tenant, self.user)


class ReadRequest(Read, Generic[F]):
    """A read that a backend answers with an `F`. To give it a `route` lists it in `REQUESTS`."""

    route: ClassVar[str]  # under /v1/. It is also the name of its method on `Scope`.
    answer: ClassVar[Any]  # the class `F`

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if arguments := cls.__pydantic_generic_metadata__["args"]:
            (cls.answer,) = arguments
        if "route" in vars(cls):
            REQUESTS[cls.route] = cls


REQUESTS: dict[str, type[ReadRequest[Any]]] = {}


class ByWriter(Read):
    """It can ask for only what one agent, or one conversation, wrote."""

    agent: Name | None = None
    conversation: Name | None = None


class Filtered(ByWriter):
    kinds: Kinds | None = None
    as_of: Time | None = None
    where: Metadata = Field(default_factory=dict)


class RecallRead(Filtered, ReadRequest[MemoryPage]):
    route = "recall"
    query: Annotated[Query, AfterValidator(not_blank)]
    limit: Annotated[Count, Field(le=MAX_RECALL)] = 10
    since: Time | None = None
    until: Annotated[Time, BeforeValidator(end_of_day)] | None = None
    also: Others = Field(default_factory=list)
    explain: bool = False


class ContextRead(ByWriter, ReadRequest[Context]):
    route = "context"
    query: Query | None = None
    budget: Annotated[Count, Field(le=MAX_BUDGET)] = 1000
    documents: bool = False
    extra: Annotated[Metadata, BeforeValidator(_extra)] = Field(default_factory=dict)
    also: Others = Field(default_factory=list)


class Paged(Read):
    limit: Annotated[Count, Field(le=MAX_PAGE)] = 100
    cursor: Cursor | None = None

    @property
    def place(self) -> int | None:
        """The `order` of the last item on the page before."""
        return int(self.cursor) if self.cursor else None


class MemoriesRead(Filtered, Paged, ReadRequest[MemoryPage]):
    route = "memories"
    about: Name | None = None
    known_at: Time | None = None


class PlansRead(Paged, ReadRequest[MemoryPage]):
    route = "plans"
    open: bool = True


class FetchRead(ReadRequest[Fetched]):
    route = "fetch"
    key: Name
    as_of: Time | None = None


class RecordsRead(Paged, ReadRequest[MemoryPage]):
    route = "records"
    prefix: Annotated[Text, Field(max_length=MAX_NAME_CHARS)] | None = None
    where: Metadata = Field(default_factory=dict)


class EntitiesRead(ReadRequest[EntityPage]):
    route = "entities"


class EntityRead(ReadRequest[Entity]):
    route = "entity"
    name: Name


class LogRead(ByWriter, Paged, ReadRequest[OperationPage]):
    route = "log"
    since: Time | None = None


class HistoryRead(ReadRequest[Timeline]):
    route = "history"
    memory_id: Text


class MemoryRead(ReadRequest[Memory]):
    route = "get"
    memory_id: Text


class OutcomeRead(ReadRequest[Operation]):
    """The operation of the event `id`, once the write whose token is `after` is visible."""

    route = "wait"
    id: Name
    timeout: Annotated[float, Field(ge=0, le=10**8)] | None = None


class Selector(Strict):
    """What to export, and in which form."""

    tenant: Name | None = None
    user: Name | None = None
    format: Literal["jsonl", "markdown", "csv"] | None = None


class UsersRead(Strict):
    tenant: Name | None = None
    limit: Annotated[Count, Field(le=MAX_PAGE)] = MAX_PAGE
    cursor: Name | None = None


class Moment(Strict):
    now: Time | None = None


class Until(Frozen):
    to: Time | None = None


class Rebuilding(Strict):
    extract: bool = False


class Written(Frozen):
    """An event is durable. `operation` is there if the call waited."""

    id: str
    token: str
    operation: Operation | None = None


class Failure(Frozen):
    error: str = Field(description="InvalidInput, NotFound, Conflict, Unavailable or Denied.")
    message: str


class Batch(Strict):
    events: list[dict[str, Any]] = Field(max_length=MAX_PAGE)


class Outcomes(Frozen):
    results: list[Written | Failure]

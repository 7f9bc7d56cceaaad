"""What the console asks beyond the public routes. These may change with any release."""

from fastapi import APIRouter

from memstream.server.console import memories, operations, store

router = APIRouter(prefix="/console/api", include_in_schema=False)
for _routes in (store, memories, operations):
    router.include_router(_routes.router)

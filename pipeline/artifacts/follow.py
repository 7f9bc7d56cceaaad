"""Keep a draft's artifacts in step with its actions, after a new action or a reversal."""

from collections.abc import Iterable

from memstream.pipeline.artifacts.fold import FileTree, fold
from memstream.pipeline.store.kinds import blank
from memstream.pipeline.store.selection import Selection, select
from memstream.pipeline.text import paths
from memstream.pipeline.write.draft import Draft
from memstream.schemas.entries import PLACES, Artifact, Episode
from memstream.schemas.fields import microseconds


def follow(draft: Draft, episode: Episode) -> None:
    """Bring the artifacts up to date with an action whose episode is in the draft."""
    project, places = episode.project, places_of([episode])
    later = _touching(project, places).above("start", microseconds(episode.valid_from))
    if draft.find(Episode, later, newest=1):
        refold(draft, project, places)
        return
    nearby = draft.find(Artifact, _within(project, places).where(flag="present"))
    # Only a fold over all of their actions shows whether they were made just now.
    young = episode.valid_from.timestamp() - draft.policy.short_lived
    deleting = episode.action and episode.action.verb == "delete"
    if deleting and any(artifact.valid_from.timestamp() >= young for artifact in nearby):
        if not _refold_lately(draft, project, places, nearby):
            refold(draft, project, places)
        return
    for artifact in fold([episode], nearby):
        draft.put(artifact)


def _refold_lately(
    draft: Draft, project: str | None, places: set[str], nearby: list[Artifact]
) -> bool:
    """Fold only the actions since these artifacts were made, unless older ones bear on them."""
    first_order = min(artifact.order for artifact in nearby) // PLACES * PLACES
    began = microseconds(min(artifact.valid_from for artifact in nearby))
    actions, places = _connected(draft, project, places, first_order - 1)
    tree = FileTree(()).play(actions)
    alive_since = draft.find(Artifact, _within(project, places).above("end", began))
    others = draft.find(Episode, _touching(project, places).above("start", began))
    same_artifacts = {a.id for a in alive_since} == {a.id for a in tree.artifacts}
    if not same_artifacts or any(action.order < first_order for action in others):
        return False
    _mark_short_lived(draft, tree, actions)
    for artifact in tree.artifacts:
        draft.put(artifact)
    return True


def _mark_short_lived(draft: Draft, tree: FileTree, actions: list[Episode]) -> None:
    passing = tree.short_lived(draft.policy.short_lived)
    for episode in actions:
        if episode.action and episode.short_lived != (episode.id in passing):
            draft.put(episode.model_copy(update={"short_lived": episode.id in passing}))


def refold(draft: Draft, project: str | None, places: set[str], *, erasing: bool = False) -> None:
    """Derive again each of a project's artifacts that actions connect with these places."""
    actions, places = _connected(draft, project, places)
    tree = FileTree(()).play(actions)
    derived = {artifact.id: artifact for artifact in tree.artifacts}
    _mark_short_lived(draft, tree, actions)
    stored = draft.find(Artifact, _within(project, places))
    hidden = {episode.sources[0] for episode in actions if episode.is_marked("hidden")}
    for artifact in stored:
        if artifact.id not in derived:
            state = "forgotten" if hidden & {*artifact.sources} else "retracted"
            gone = artifact.model_copy(update={"state": state, "valid_to": artifact.valid_from})
            derived[artifact.id] = blank(artifact) if erasing else gone
    for artifact in derived.values():
        draft.put(artifact, scrub=erasing)


def actions_on(draft: Draft, artifact: Artifact) -> list[Episode]:
    """The actions that named this artifact itself, rather than a folder around it."""
    actions, _ = _connected(draft, artifact.project, {paths.key(artifact.location)})
    return FileTree(()).play(actions).named.get(artifact.id, [])


def _connected(
    draft: Draft, project: str | None, places: set[str], after_order: int | None = None
) -> tuple[list[Episode], set[str]]:
    """All the actions that link to these places through moves and copies, and their places."""
    while True:
        actions = draft.find(Episode, _touching(project, places).above("order", after_order))
        if places_of(actions) <= places:
            return actions, places
        places = places | places_of(actions)


def places_of(episodes: Iterable[Episode]) -> set[str]:
    actions = [episode.action for episode in episodes if episode.action]
    return {paths.key(path) for action in actions for path in (action.target, action.to) if path}


def _within(project: str | None, places: set[str]) -> Selection:
    """The artifacts at these places, or in them."""
    return select("artifact", project=project).either(at=places, under=places)


def _touching(project: str | None, places: set[str]) -> Selection:
    """The actions on these places, on what is in them, or on a folder around them."""
    above = {folder for place in places for folder in paths.folders(place)}
    return select("episode", project=project).either(at=places | above, under=places)

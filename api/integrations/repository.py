"""Name the project of a folder, for the hooks, the MCP server and imported transcripts."""

import os
from pathlib import Path

from memstream.schemas.fields import MAX_NAME_CHARS, well_formed
from memstream.schemas.scope import digest


def project_here(folder: str | Path) -> str | None:
    """The project of a folder, or else of the one in which Claude Code was started."""
    return project_of(folder) or project_of(os.environ.get("CLAUDE_PROJECT_DIR", ""))


def project_of(folder: str | Path) -> str | None:
    """The path of the Git repository that holds a folder. Its worktrees give the same one.

    It reads Git's own files, as a hook has no time to start Git.
    """
    if not os.path.isabs(folder):
        return None
    try:
        start = Path(folder).resolve()
        top = next((place for place in (start, *start.parents) if (place / ".git").exists()), None)
        name = well_formed(str(_main_folder(top))) if top else None
    except (OSError, ValueError):  # a folder that cannot be read, or is not a path at all
        return None
    if name and len(name) > MAX_NAME_CHARS:
        return f"{digest(name)}/{name[-MAX_NAME_CHARS // 2 :]}"
    return name


def _main_folder(top: Path) -> Path:
    """In a worktree, `.git` is a file that leads to the repository that it was made from."""
    marker = top / ".git"
    if marker.is_dir():
        return top
    own = top / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    if not (own / "commondir").exists():  # a submodule is a project of its own
        return top
    common = (own / os.fsdecode((own / "commondir").read_bytes()).strip()).resolve()
    return common.parent if common.name == ".git" else common


def worktree_of(folder: str | Path, project: str | None) -> str | None:
    """The name of the worktree that holds a folder, unless that is the project's main one."""
    for place in (Path(folder), *Path(folder).parents) if project else ():
        if (place / ".git").exists():
            return None if str(place.resolve()) == project else place.name
    return None

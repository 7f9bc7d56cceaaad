"""For `claude_code.py`: read what a shell command did to files, without running a shell."""

import ntpath
import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

_VERBS = {"mv": "move", "cp": "copy", "rm": "delete"}
_PLAIN_FLAGS = re.compile(r"-[rRfvap]+|--(?:force|recursive|verbose)?")
_NEEDS_A_SHELL = re.compile(r"[|;<>$`*?~(){}\[\]\n#]|(?<!&)&(?!&)")
_UNKNOWN = "\0"  # in a path: a folder whose name cannot be told

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_QUIETING = re.compile(r"\s*(?:2>&1|[12&]?>\s*/dev/null)")
_LEADING_CD = re.compile(r"""\A(?:cd\s+(?:"[^"]*"|'[^']*'|[^\s;&]+)\s*&&\s*)+""")
_LOOKING = re.compile(
    r"""(?: ls | cat | head | tail | less | wc | grep | rg | find | fd | tree | stat | file | du
          | df | pwd | cd | which | type | echo | printf | sort | uniq | cut | awk | jq | diff
          | ps | lsof | sleep | date | true | test | sed(?!.*\s-i)
          | git\s+(?:status|diff|log|show|branch|blame|grep|ls-files|remote|rev-parse)
        )(?:\s|\Z)""",
    re.VERBOSE,
)


def absolute(path: str, folder: str) -> str:
    return path if ntpath.splitdrive(path)[0] else posixpath.join(folder, path)


def essence(command: str) -> str:
    """The command without what differs between two runs of it: a leading `cd`, and `2>&1`.

    A pipe stays, as `make | tail` succeeds even when `make` fails.
    """
    command = _QUIETING.sub("", command).strip()
    subshell = re.fullmatch(r"\(([^()]*)\)", command)
    return _LEADING_CD.sub("", subshell[1].strip() if subshell else command)


def is_a_script(command: str) -> bool:
    """Whether it holds a program of several lines, written for the moment and never run again."""
    return (
        "\n" in command
        and re.search(r"\b(?:python3?|node|ruby|perl) +(?:-[ce]|-? *<<)", command) is not None
    )


def only_looks(command: str) -> bool:
    """Whether each of its programs only reads. Then its outcome is not worth remembering."""
    bare = _QUOTED.sub("''", essence(command))
    programs = filter(None, (part.strip() for part in re.split(r"[|;&\n]+", bare)))
    return ">" not in bare and all(map(_LOOKING.match, programs))


def file_actions(command: str, ended_in: str) -> Iterator[dict[str, Any]]:
    """The actions of `mv`, `cp` and `rm` on plain paths that no shell would expand."""
    if _NEEDS_A_SHELL.search(command):
        return
    try:
        steps = [words for step in command.split("&&") if (words := shlex.split(step))]
    except ValueError:
        return
    if ["cd"] in steps or ["cd", "-"] in steps:
        return
    folder = _started_in(ended_in, [words[-1] for words in steps if words[0] == "cd"])
    for words in steps:
        program, *rest = words[1:] if words[0] == "git" and len(words) > 1 else words
        paths = [absolute(word, folder) for word in rest if not word.startswith("-")]
        plain = all(_PLAIN_FLAGS.fullmatch(word) for word in rest if word.startswith("-"))
        if program == "cd":
            folder = absolute(rest[-1], folder)
        elif program in _VERBS and plain:
            if not any(_UNKNOWN in posixpath.normpath(path) for path in paths):
                yield from _actions(_VERBS[program], list(map(_tidy, paths)))


def _started_in(ended_in: str, moves: list[str]) -> str:
    """Undo a command's `cd`s. Claude Code reports the folder in which the command ended.

    If that is not where they lead, it has put the shell back where it started.
    """
    route = posixpath.normpath(posixpath.join(".", *moves))
    end = ended_in.replace("\\", "/").rstrip("/")
    if posixpath.isabs(route):
        return f"/{_UNKNOWN}" if route == end else ended_in
    parts = [part for part in route.split("/") if part != "."]
    climbed = parts.count("..")
    descent = "".join(f"/{part}" for part in parts[climbed:])
    if not parts or not end.endswith(descent):
        return ended_in
    return end.removesuffix(descent) + f"/{_UNKNOWN}" * climbed or "/"


def _tidy(path: str) -> str:
    """Without `..`, but with the last slash that makes a destination a folder."""
    return posixpath.normpath(path) + "/" * path.endswith(("/", "/.", "/.."))


def _actions(verb: str, paths: list[str]) -> Iterator[dict[str, Any]]:
    if verb == "delete":
        yield from ({"action": verb, "target": path} for path in paths)
    elif len(paths) > 1:
        to = f"{paths[-1].rstrip('/')}/" if len(paths) > 2 else paths[-1]
        yield from ({"action": verb, "target": path, "to": to} for path in paths[:-1])

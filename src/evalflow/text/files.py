"""Read a file of prose that a setting names, such as a prompt or a rubric."""

from pathlib import Path

from evalflow.errors import InputError, no_file


def read_prose(path: Path, key: str, if_absent: str = "", verbatim: bool = False) -> str:
    """Drop a byte order mark and, unless `verbatim`, read every line's end as a line feed."""
    try:
        text = path.read_bytes().decode("utf-8-sig") if verbatim else path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{key}: {path} is not UTF-8 text. Save it as UTF-8.") from None
    except FileNotFoundError:
        raise InputError(f"{key}: {no_file(path)} {if_absent}".strip()) from None
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        raise InputError(f"{key}: {path} cannot be read: {why}. {if_absent}".strip()) from None
    if not text.strip():
        raise InputError(f"{key}: {path} is empty.")
    return text

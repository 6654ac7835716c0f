"""ROS 2's .db3 files."""

import sqlite3
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from radar_stream.captures.ros.storage import (
    MAX_RECORD_BYTES,
    MAX_TOPICS,
    Entry,
    RefusalError,
    Storage,
    Topic,
    Wanted,
    check_size,
    check_topic_count,
    name_text,
)
from radar_stream.unfinished import written_bytes

_TABLES = "SELECT count(*) FROM sqlite_master WHERE type='table' AND name IN ('topics', 'messages')"
_TOPICS = f"""
    SELECT id, CAST(name AS BLOB), CAST(type AS BLOB) FROM topics
    WHERE serialization_format = 'cdr' AND name NOT NULL AND type NOT NULL LIMIT {MAX_TOPICS + 1}
"""
_MESSAGES = """
    SELECT rowid, topic_id, timestamp, data FROM messages NOT INDEXED
    WHERE topic_id IN ({}) AND typeof(timestamp) = 'integer' AND typeof(data) = 'blob'
"""
_COPY_BYTES = 1 << 20


class SqliteFile(Storage):
    magic = b"SQLite format 3\0"

    def topics(self) -> set[Topic] | None:
        with self._database() as database, suppress(sqlite3.DatabaseError):
            topics = _topics(database)
            used = database.execute(f"SELECT DISTINCT topic_id FROM messages LIMIT {MAX_TOPICS}")
            return {topics[number] for [number] in used if number in topics}
        return None

    def entries(self, wanted: Wanted) -> Generator[Entry, None, None]:
        with self._database() as database:
            try:
                topics = {key: topic for key, topic in _topics(database).items() if wanted(topic)}
                last_row, query = _last_row(database), _MESSAGES.format(",".join("?" * len(topics)))
                for row, number, logged_ns, data in database.execute(query, list(topics)):
                    self.state.progress = min(max(row / last_row, 0), 1) if last_row else 0
                    yield Entry(topics[number], logged_ns, data)
            except sqlite3.DataError:
                check_size(max(self.path.stat().st_size, MAX_RECORD_BYTES + 1))
            except sqlite3.OperationalError as error:
                raise RefusalError(f"cannot be read as a ROS 2 bag: {error}") from error
            except (sqlite3.DatabaseError, KeyError, UnicodeDecodeError):
                self.state.is_cut = True

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with ExitStack() as stack:
            path = self._whole_pages(stack)
            mode = "mode=ro" if _has_log(path) else "immutable=1"
            try:
                uri = f"{path.absolute().as_uri()}?{mode}"
                # A generator that is dropped half way may be closed by any thread.
                database = sqlite3.connect(uri, uri=True, check_same_thread=False)
                stack.enter_context(closing(database))
                database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES)
                # Read-only as it is, this only lets a file be shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                [[tables]] = database.execute(_TABLES)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise RefusalError(f"is cut short, or damaged: {error}") from error
            if tables != 2:
                raise RefusalError("is an SQLite file, but is cut short or is not a ROS 2 bag")
            yield database

    def _whole_pages(self, stack: ExitStack) -> Path:
        """SQLite fills a page that is cut with zeros, so such a file is read from a copy."""
        with self.path.open("rb") as file:
            head = file.read(32)
            page_code, pages = int.from_bytes(head[16:18], "big"), int.from_bytes(head[28:], "big")
            size, page_bytes = self.path.stat().st_size, page_code if page_code > 1 else 1 << 16
            if size == pages * page_bytes or page_bytes.bit_count() != 1 or _has_log(self.path):
                return self.path
            self.state.is_cut, left = True, written_bytes(file) // page_bytes * page_bytes
            if left == size:
                return self.path
            copy = Path(stack.enter_context(TemporaryDirectory(prefix="radar-stream-")), "bag")
            with copy.open("wb") as out:
                while data := file.read(min(left, _COPY_BYTES)):
                    left -= out.write(data)
        return copy


def log_of(path: Path) -> Path:
    """A crashed recorder's last messages lie there, and `immutable` would ignore them."""
    return Path(f"{path}-wal")


def _has_log(path: Path) -> bool:
    log = log_of(path)
    return log.is_file() and log.stat().st_size > 0


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    rows = database.execute(_TOPICS)
    topics = {number: Topic(name_text(name), name_text(kind)) for number, name, kind in rows}
    check_topic_count(len(topics))
    return topics


def _last_row(database: sqlite3.Connection) -> int | None:
    """None if the end is missing."""
    with suppress(sqlite3.DatabaseError):
        [[last]] = database.execute("SELECT max(rowid) FROM messages")
        return int(last or 0)
    return None

"""Which MLflow store to use, and opening it."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from typing import Any

from filelock import FileLock

from acdl._utils.files import hash_json, writable_cache
from acdl._utils.messages import note
from acdl.experiment.config.project import lasting_root
from acdl.experiment.tracking.moves import artifact_folder, follow_move
from acdl.experiment.tracking.view import EXPERIMENT_TAGS

_ANSWER_SECONDS = 3
# MLflow reads these on import and on each request. Its own retries take over four minutes.
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def store_uri() -> str:
    from sqlalchemy import URL  # it escapes what a folder's name may hold

    local = URL.create("sqlite", database=(lasting_root() / "mlflow.db").as_posix())
    return os.environ.get("MLFLOW_TRACKING_URI") or local.render_as_string()


def is_served(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def mlflow_environment() -> dict[str, str]:
    return _SETTINGS | dict(os.environ)


def masked(text: object) -> str:
    """Without the user and password of any address in it."""
    address = os.environ.get("MLFLOW_TRACKING_URI", "").partition("://")[2]
    password = re.escape(address.rpartition("@")[0])
    return re.sub(rf"://({password}|[^/\s]*)@", "://", str(text))


@contextlib.contextmanager
def tolerating_errors() -> Iterator[None]:
    """For commands, whose results are on disk by the time that they log."""
    try:
        yield
    except ConnectionError as error:
        note(f"{error} The results are kept, and will be logged when you run this again.")


class Store:
    def __init__(self) -> None:
        from mlflow import MlflowClient

        self.uri = store_uri()
        is_own = not os.environ.get("MLFLOW_TRACKING_URI")
        self._artifacts = lasting_root() / "mlruns" if is_own else None
        with self.creating():
            self.client: Any = MlflowClient(self.uri)
            self.client.search_experiments(max_results=1)  # creates the schema
            if self._artifacts:
                follow_move(self.client, self._artifacts)

    def creating(self) -> FileLock:
        """Creating the schema, an experiment or a sweep's run all race between processes."""
        return FileLock(writable_cache("locks") / f"mlflow-{hash_json(self.uri)}.lock")

    def experiment_id(self, name: str) -> str:
        from mlflow.exceptions import MlflowException

        location = self._artifacts and artifact_folder(self._artifacts, name).as_uri()
        with self.creating():
            if (known := self.client.get_experiment_by_name(name)) is None:
                try:
                    return self.client.create_experiment(name, location, EXPERIMENT_TAGS)
                except MlflowException:  # another machine was first
                    if (known := self.client.get_experiment_by_name(name)) is None:
                        raise
            if known.lifecycle_stage == "deleted":
                self.client.restore_experiment(known.experiment_id)
        return known.experiment_id


@contextlib.contextmanager
def open_store() -> Iterator[Store]:
    """Whatever goes wrong with the store is a ConnectionError; within seconds, if it is down."""
    if is_served(uri := store_uri()):
        _probe(uri)
    added = _SETTINGS.keys() - os.environ.keys()
    os.environ.update({key: _SETTINGS[key] for key in added})
    try:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        for name in ("mlflow", "alembic", "urllib3"):
            logging.getLogger(name).setLevel(logging.ERROR)  # warnings may quote the password
        try:
            yield Store()
        except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
            if is_served(uri):
                _probe(uri)
            raise ConnectionError(f"MLflow could not log: {masked(error).rstrip('.')}.") from None
    finally:
        for key in added:
            del os.environ[key]


def _probe(uri: str) -> None:
    import requests

    try:
        # Only whether something answers matters here. MLflow checks the certificate.
        answer = requests.get(f"{uri.rstrip('/')}/health", timeout=_ANSWER_SECONDS)
        is_up = answer.status_code < 500
    except requests.exceptions.SSLError:
        is_up = True
    except requests.RequestException:
        is_up = False
    if not is_up:
        raise ConnectionError(f"The MLflow server at {masked(uri)} does not answer.")

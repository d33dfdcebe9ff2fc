"""Listing the Parquet files of a data set on the Hugging Face hub."""

from functools import partial

from huggingface_hub import DatasetInfo, HfApi, errors, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from harness.data.downloads import Counter
from harness.data.downloads.rate_limit import Waiter, requested_wait
from harness.data.downloads.transfer import OWN_COPY, Remote
from harness.errors import InputError

LOG_IN = "log in with `hf auth login`"


def parquet_files(
    repository: str, endpoint: str | None, timeout: float, counter: Counter | None = None
) -> dict[str, Remote]:
    """Return a repository's Parquet files by path, at one commit, with sizes and checksums.

    If the hub asks for a wait, it is shown with `counter`. Without one, that is an error.
    """
    api = HfApi(endpoint=endpoint)
    where = f"{api.endpoint}/datasets/{repository}"
    waiter = None if counter is None else Waiter(where, OWN_COPY, counter)
    try:
        info = _dataset_info(api, repository, timeout, waiter)
    except InputError:
        raise
    except errors.HFValidationError:
        raise InputError(f"hf-hub:{repository}: expected hf-hub:OWNER/NAME") from None
    except errors.GatedRepoError:
        raise InputError(f"{where}: is gated; accept its terms there, and {LOG_IN}") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{where}: no such data set; check the name, or {LOG_IN} if it is private"
        ) from None
    except Exception as error:  # huggingface_hub raises its own, httpx and OS errors
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{where}: its files could not be listed ({cause}); check the connection, or {OWN_COPY}"
        ) from error
    # Anyone can list a gated data set's files. Only the download is refused.
    hint = f"accept the terms at {where}, and {LOG_IN}" if info.gated else OWN_COPY
    url = partial(hf_hub_url, repo_type="dataset", revision=info.sha, endpoint=api.endpoint)
    headers = build_hf_headers()  # requests drops the token on a redirect to another host
    return {
        name: Remote(url(repository, name), hint, file.size, sha256, headers)
        for file in info.siblings or ()
        for name, sha256 in [(file.rfilename, file.lfs.sha256 if file.lfs else None)]
        if name.endswith(".parquet")
    }


def _dataset_info(
    api: HfApi, repository: str, timeout: float, waiter: Waiter | None
) -> DatasetInfo:
    while True:
        try:
            return api.dataset_info(repository, files_metadata=True, timeout=timeout)
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            if not waiter or not (seconds := requested_wait(status, error.response.headers)):
                raise
            waiter.wait(status, seconds)

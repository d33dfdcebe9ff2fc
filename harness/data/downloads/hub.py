"""The Parquet files of a data set on the Hugging Face hub."""

from huggingface_hub import HfApi, errors, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from harness.data.downloads.transfer import Remote
from harness.errors import InputError

WAY_OUT = "name a copy of your own with --set dataset.root=FOLDER"
LOG_IN = "log in with `hf auth login`"


def parquet_files(repository: str, endpoint: str | None, timeout: float) -> dict[str, Remote]:
    """The files by their paths, all at one commit, with the hub's own lengths and checksums."""
    api = HfApi(endpoint=endpoint)
    where = f"{api.endpoint}/datasets/{repository}"
    try:
        info = api.dataset_info(repository, files_metadata=True, timeout=timeout)
    except errors.HFValidationError:
        raise InputError(f"hf-hub:{repository}: expected hf-hub:OWNER/NAME") from None
    except errors.GatedRepoError:
        raise InputError(f"{where}: is gated; accept its terms there, and {LOG_IN}") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{where}: no such data set; check the name, or {LOG_IN} if it is private"
        ) from None
    except Exception as error:  # the hub's client raises its own, httpx's and the system's
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{where}: its files could not be listed ({cause}); check the connection, or {WAY_OUT}"
        ) from error
    # A gated set lists its files for anyone, and refuses only the download.
    way_out = f"accept the terms at {where}, and {LOG_IN}" if info.gated else WAY_OUT
    return {
        file.rfilename: Remote(
            hf_hub_url(
                repository,
                file.rfilename,
                repo_type="dataset",
                revision=info.sha,
                endpoint=api.endpoint,
            ),
            way_out,
            file.size,
            file.lfs.sha256 if file.lfs else None,
            build_hf_headers(),  # requests drops the token on a redirect to another host
        )
        for file in info.siblings or ()
        if file.rfilename.endswith(".parquet")
    }

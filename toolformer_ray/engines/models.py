"""Checks a model's name and pins its revision, without loading it."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from toolformer_ray.config import Config
from toolformer_ray.errors import UserError


def pin_model(config: Config) -> str | None:
    """The commit that every worker must load, or None for a folder. Offline, it is the commit in the local cache."""
    model = config.model
    if Path(model).is_dir():
        if not (Path(model) / "config.json").is_file():
            raise UserError(f"the model folder {model} has no config.json; name a folder that save_pretrained wrote")
        return None
    try:
        # The cache keeps each file under the commit that it came from.
        return Path(hf_hub_download(model, "config.json", revision=config.revision)).parent.name
    except GatedRepoError as error:
        raise UserError(f"the model {model} is gated; accept its terms on the Hub, and set HF_TOKEN") from error
    except RevisionNotFoundError as error:
        raise UserError(f"the model {model} has no revision {config.revision!r}; check `revision`") from error
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise UserError(
            f"the model {model!r} is neither a folder nor on the Hugging Face Hub; "
            "check the name, and set HF_TOKEN if it is private"
        ) from error
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        raise UserError(
            f"the model {model!r} is not a folder, is not in the local cache, and the Hugging Face Hub did not give it; "
            "check the name and the connection"
        ) from error
    except EntryNotFoundError as error:
        raise UserError(f"found no config.json for the model {model!r}; check that it names a causal model") from error

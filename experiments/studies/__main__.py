"""The studies of docs/findings.md. From the project's root:

python -m experiments.studies study=real_text size=full corpora=FOLDER
"""

import sys

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from experiments.studies.common import Setup, run_study
from torchmep import InputError

ConfigStore.instance().store("setup", Setup)


@hydra.main(config_name="setup", version_base="1.3")
def main(config: DictConfig) -> None:
    try:
        run_study(OmegaConf.to_object(config))
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

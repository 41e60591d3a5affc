"""Where the configs are, and the resolvers that they use."""

import os
from pathlib import Path

from omegaconf import OmegaConf

CONFIGS = Path(__file__).parents[2] / "conf"

OmegaConf.register_new_resolver("process", os.getpid)  # so that no two runs share a folder
OmegaConf.register_new_resolver("common_configs", lambda: f"file://{CONFIGS / 'common'}")

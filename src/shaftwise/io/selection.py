"""Resolution of the `channels` and `tacho` options against a file's channels."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shaftwise.errors import SignalError, UsageError
from shaftwise.io import limits, messages
from shaftwise.io.inference.titles import split_title
from shaftwise.io.source import ChannelInfo, InvalidFileError, Source, attach_path
from shaftwise.recording import Channel, find_channel_index

_MAX_LISTED_CHANNELS = 12


def select_channels(
    path: Path,
    source: Source,
    channels: Channel | Sequence[Channel] | None,
    tacho: Channel | None,
) -> tuple[list[int], int | None]:
    """Return the indices of the channels to read, and the index of the tacho."""
    infos = source.channels
    # An index counts the ordinary channels first, so that auxiliary ones do not shift it.
    order = sorted(range(len(infos)), key=lambda index: infos[index].is_auxiliary)
    defaults = [index for index in order if not infos[index].is_auxiliary]
    if not any(info.sample_count for info in infos):
        raise InvalidFileError(messages.NO_SAMPLES())
    limits.check_channel_count(len(defaults))
    names = [infos[index].name for index in order]
    tacho_index = None if tacho is None else order[_find_channel(path, names, tacho)]
    requested = [channels] if isinstance(channels, str | int | float | np.integer) else channels
    if requested is not None and len(requested):
        indices = [order[_find_channel(path, names, channel)] for channel in requested]
    elif source.selection_error:
        raise InvalidFileError(source.selection_error)
    else:
        indices = [index for index in defaults if index != tacho_index]
    if not indices:
        errors = [info.error for info in infos if info.error]
        errors.append(messages.ONLY_TACHO() if defaults else messages.NO_SAMPLES())
        raise InvalidFileError(errors[0])
    if len(set(indices)) < len(indices):
        raise UsageError(attach_path(messages.CHANNEL_REPEATED(), path))
    for index in indices if tacho_index is None else [*indices, tacho_index]:
        if infos[index].error:
            raise InvalidFileError(infos[index].error)
    _check_same_sampling([infos[index] for index in indices])
    return indices, tacho_index


def has_same_sampling(first: ChannelInfo, second: ChannelInfo) -> bool:
    """Return whether two channels have the same length and sampling rate."""
    is_same_rate = math.isclose(first.fs or 0, second.fs or 0, rel_tol=1e-6)
    return is_same_rate and first.sample_count == second.sample_count


def _find_channel(path: Path, names: list[str], channel: Channel) -> int:
    """Find a channel as a recording does, or else by whole words that only one name contains."""
    try:
        return find_channel_index(names, channel, name=str(path))
    except SignalError:
        text = split_title(str(channel))[0] or str(channel)
        words = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", re.IGNORECASE)
        matches = [index for index, name in enumerate(names) if words.search(name)]
        if len(matches) != 1 or str(channel).strip().lstrip("-").isdecimal():
            raise
        return matches[0]


def _check_same_sampling(infos: list[ChannelInfo]) -> None:
    if not all(has_same_sampling(info, infos[0]) for info in infos):
        descriptions = [
            f"{info.name} ({info.sample_count:,} samples{f' at {info.fs:g} Hz' if info.fs else ''})"
            for info in infos[:_MAX_LISTED_CHANNELS]
        ]
        raise InvalidFileError(messages.CHANNELS_DIFFER(descriptions=descriptions))

"""A view's spatial fields, through the changes to its first stream. For arrays and tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.numeric import Values
from clipshard.pictures.reframing import Reframing
from .draws import Draw
from .view import TARGET, View


@dataclass(frozen=True)
class Following:
    """Until it is finished, the field that has the view's target has the target's frames too."""

    view: View

    def framed(self, sample: Values, size: tuple[Any, Any], number: Any, draw: Draw) -> Values:
        """From the stored picture of that `size` to that of the clip's sample `number`.

        The fields are finished too, unless `augment` is still to come.
        """
        steps = self.view.framing.steps(size, number, draw)
        if self.view.options.changes:
            return self._followed(sample, steps)
        return self.finished(sample, steps, steps[-1].new_size if steps else size)

    def finished(self, sample: Values, steps: Sequence[Reframing], size: tuple[Any, Any]) -> Values:
        """After the last `steps`, which lead to a picture of that `size`."""
        view, sample = self.view, self._followed(sample, steps)
        for each in view.spatial.values():
            sample = sample | each.finish(self._own(sample, each.name), size, view.reading)
        if view.target and view.takes_target(view.target_field):
            count, own = view.sampler.size, self._own(sample, view.target_field)
            if TARGET in view.wanted:
                target = own[view.target]
                sample[TARGET] = target[count] if view.is_one_frame(TARGET) else target[count:]
            sample |= {k: v[:count] for k, v in own.items() if view.sample_keys[k].has_frames}
        return sample

    def _followed(self, sample: Values, steps: Sequence[Reframing]) -> Values:
        for each in self.view.spatial.values() if steps else ():
            sample = sample | each.follow(self._own(sample, each.name), steps)
        return sample

    def _own(self, sample: Values, field: str) -> Values:
        return {key: sample[key] for key in self.view.keys_of[field] if key in sample}

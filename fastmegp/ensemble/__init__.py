"""From arrays to one model: the plan, cross-fitting, blending, refitting and intervals."""

# Square roots of a histogram's frequencies.
_target_: acdl.features._plain.UnitLength
power: 0.5

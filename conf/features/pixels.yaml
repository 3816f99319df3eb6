_target_: acdl.features._plain.Pixels
side: 28

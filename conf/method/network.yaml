_target_: acdl.models.controls.linear.LargestOutput
about: {title: LeNet itself, role: control, family: network}
preprocessing: none # it reads the features for what they mean

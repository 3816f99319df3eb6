_target_: acdl.features.LeNet
n_epochs: 3
batch_size: 64
learning_rate: 0.002

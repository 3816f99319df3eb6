_target_: acdl.features.Backbone
model: facebook/dinov2-small
batch_size: 16
device: null

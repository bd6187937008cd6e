"""A small MobileNetV2-style network, and two changes that a colleague might make to it."""

import torch
from torch import nn


def conv_bn_relu(inputs, outputs, kernel, stride=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU6())


class InvertedResidual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        hidden = 4 * inputs
        self.residual = stride == 1 and inputs == outputs
        self.conv = nn.Sequential(
            conv_bn_relu(inputs, hidden, 1),
            conv_bn_relu(hidden, hidden, 3, stride, groups=hidden),
            nn.Conv2d(hidden, outputs, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x):
        y = self.conv(x)
        return x + y if self.residual else y


class MobileNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            conv_bn_relu(3, 8, 3, stride=2),
            InvertedResidual(8, 16, stride=2),
            InvertedResidual(16, 16, stride=1),
            InvertedResidual(16, 24, stride=2),
            InvertedResidual(24, 24, stride=1),
            conv_bn_relu(24, 64, 1),
        )
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Linear(64, 10)

    def forward(self, image):
        features = self.features(image)
        pooled = torch.flatten(self.pool(features), 1)
        return self.classifier(pooled)


def with_slow_layer():
    """One depthwise convolution loses its `groups` argument."""
    net = MobileNet()
    net.features[3].conv[1][0] = nn.Conv2d(64, 64, 3, 2, 1, bias=False)
    return net


def with_cpu_fallback():
    """One BatchNorm becomes a GroupNorm, which XNNPACK does not take."""
    net = MobileNet()
    net.features[2].conv[1][1] = nn.GroupNorm(8, 64)
    return net

apiVersion: v2
name: lanes
description: A priority level, in the API version that each cluster serves
version: 0.1.0

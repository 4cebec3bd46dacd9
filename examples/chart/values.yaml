queues: 16

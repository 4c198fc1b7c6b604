"""Usage: worker.py TASK ADDRESS,ADDRESS... [LIBRARY]. Serves as one TensorFlow worker until stdin closes."""

import os
import sys

import tensorflow as tf

task, addresses, *libraries = sys.argv[1:]
for library in libraries:
    tf.load_op_library(library)
server = tf.distribute.Server({"worker": addresses.split(",")}, job_name="worker", task_index=int(task))
print("serving", tf.__version__, flush=True)
sys.stdin.read()
os._exit(0)  # A server cannot be stopped.

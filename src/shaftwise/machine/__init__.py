"""The machine model: bearings, drive trains, cylinders, probes and severity limits."""

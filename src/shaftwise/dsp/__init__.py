"""Signal processing from arrays to arrays: spectra, peaks, filters, envelopes and resampling."""

"""SoapySDR radios: finding, setting up and reading them."""

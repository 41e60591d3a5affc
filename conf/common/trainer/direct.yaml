# Each readout is fitted straight from the data.
{}

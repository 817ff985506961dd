add-rack: { description: Asks for one more store. }
stores: { description: Lists the stores with their locations. }

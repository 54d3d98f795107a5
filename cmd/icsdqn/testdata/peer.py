"""pymodbus as a device or as a client, on TCP or on a serial port.

    peer.py serve FRAMING PORT
    peer.py write FRAMING PORT ADDRESS VALUE...
    peer.py read  FRAMING PORT ADDRESS COUNT
"""
import asyncio
import sys

from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.server.async_io import ModbusSerialServer, ModbusTcpServer
from pymodbus.transaction import ModbusAsciiFramer, ModbusRtuFramer, ModbusSocketFramer

job, framing, port, *numbers = sys.argv[1:]
framer = {"tcp": ModbusSocketFramer, "rtu": ModbusRtuFramer, "ascii": ModbusAsciiFramer}[framing]


async def serve():
    """Prints where it can be reached, once it can."""
    registers = ModbusSequentialDataBlock(0, [0] * 300)
    context = ModbusServerContext(ModbusSlaveContext(hr=registers, zero_mode=True), single=True)
    if port.isdigit():
        server = ModbusTcpServer(context, framer, address=("127.0.0.1", int(port)))
        serving = asyncio.create_task(server.serve_forever())
        while not (server.server and server.server.sockets):
            await asyncio.sleep(0.01)
        print("%s:%d" % server.server.sockets[0].getsockname(), flush=True)
        await serving
    else:
        await ModbusSerialServer(context, framer, port=port, baudrate=19200).start()
        print(port, flush=True)
        await asyncio.Event().wait()


def ask():
    if port.isdigit():
        client = ModbusTcpClient("127.0.0.1", port=int(port), framer=framer, timeout=10)
    else:
        client = ModbusSerialClient(port, framer=framer, baudrate=19200, timeout=10)
    client.connect()
    address, *values = map(int, numbers)
    if job == "write":
        reply = client.write_registers(address, values, slave=1)
    else:
        reply = client.read_holding_registers(address, values[0], slave=1)
    print(getattr(reply, "registers", reply))
    sys.exit(reply.isError())


if job == "serve":
    asyncio.run(serve())
else:
    ask()

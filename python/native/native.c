#include "python/native/native.h"

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "krn._native", .m_size = -1};
    PyMethodDef *tables[] = {handle_functions, argument_functions, queue_functions,     array_functions,
                             dlpack_functions, module_functions,   operation_functions, interrupt_functions,
                             peer_functions,   graph_functions,    crash_functions,     tape_functions};
    PyObject *module = PyModule_Create(&definition);
    bool is_whole = module && launch_add_types(module) && probes_add_to(module) &&
                    PyModule_AddStringConstant(module, "version", krn_version()) == 0;
    for (size_t i = 0; is_whole && i < sizeof tables / sizeof(PyMethodDef *); i++)
        is_whole = PyModule_AddFunctions(module, tables[i]) == 0;
    if (!is_whole)
        Py_CLEAR(module);
    return module;
}

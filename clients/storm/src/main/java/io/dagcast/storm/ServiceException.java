package io.dagcast.storm;

/** The service gave no answer that can be used. */
final class ServiceException extends Exception {
    private static final long serialVersionUID = 1L;

    private final String pointer;

    ServiceException(String message) {
        this(message, "");
    }

    ServiceException(String message, String pointer) {
        super(message);
        this.pointer = pointer;
    }

    /** The JSON pointer to the part of the request that was refused; empty if none was named. */
    String pointer() {
        return pointer;
    }

    static void require(boolean holds, String fault, Object... arguments) throws ServiceException {
        if (!holds) {
            throw new ServiceException("the answer " + fault.formatted(arguments));
        }
    }
}
